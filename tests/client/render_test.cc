#include "client/render/csv.h"
#include "client/render/run_text.h"
#include "client/report/pages.h"
#include "common/base/text.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::Not;

TEST(Terminal, OutputFitsTheWidthAndNeedsNoUnicodeOrColour) {
  for (const char* spec : {"{'transfer': {}}", "{'overlap': {}}", "{'offload': {}}"}) {
    const v1::Run run = Simulate("v100", spec);
    for (const size_t width : {72, 120}) {
      const std::string text = RenderRun(run, {.interactive = true, .width = width}, true);
      EXPECT_THAT(text, HasSubstr("+-----"));
      for (const std::string& line : Split(text, '\n')) {
        EXPECT_LE(line.size(), width) << line;
        EXPECT_TRUE(std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; })) << line;
      }
    }
  }
}

TEST(Terminal, ATableStartsWithTheSimulationAndEndsInFindings) {
  const std::string text = RenderRun(Simulate("v100", "{'check': {}}"), {}, false);
  EXPECT_THAT(text, testing::StartsWith("SIMULATED"));
  EXPECT_THAT(text.substr(text.find("Findings")), HasSubstr("pass: GPU 0 moves 12.4 in"));
}

TEST(UsersText, StaysText) {
  v1::Run run = Simulate("v100", "{'check': {}}");
  (*run.mutable_spec()->mutable_labels())["note"] = "<script>\x1b[2J";
  EXPECT_THAT(RenderRun(run, {}, false), HasSubstr("<script>\\x1b[2J"));
  EXPECT_THAT(RunPage(run), testing::AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script"))));
  EXPECT_EQ(CsvCell("a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
  EXPECT_EQ(CsvCell("=1+1"), "'=1+1");
  EXPECT_EQ(CsvCell("-0.5"), "-0.5");
}

}  // namespace
}  // namespace gpuferry
