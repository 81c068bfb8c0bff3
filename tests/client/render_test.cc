#include <absl/strings/str_split.h>

#include <regex>

#include "client/experiments/view.h"
#include "client/formats/csv.h"
#include "client/render/run_text.h"
#include "client/report/pages.h"
#include "client/report/run_page.h"
#include "client/report/trace.h"
#include "common/base/text.h"
#include "common/model/run.h"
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

TEST(Terminal, AGridKeepsToAnyWidthAndLosesNoCell) {
  const Grid grid{
      .columns = {{"node"}, {"a heading of some length", Align::kRight}, {"why"}},
      .rows = {{"gpu-node-17.example", "12.5", "the link has trained down to four lanes"}}};
  for (size_t width = 40; width <= 100; ++width) {
    const std::string text = RenderGrid(grid, {.width = width});
    for (const auto line : absl::StrSplit(text, '\n')) EXPECT_LE(line.size(), width) << text;
    for (const char* word : {"gpu-node-17.example", "12.5", "trained", "lanes"})
      EXPECT_THAT(text, HasSubstr(word));
  }
}

TEST(Terminal, AColumnAlignsAsItSaysWhateverItHolds) {
  const Grid grid{.columns = {{"name"}, {"host", Align::kRight}},
                  .rows = {{"1", "東京"}, {"22222", "x"}}};
  EXPECT_EQ(RenderGrid(grid, {}), "  name   host\n  1      東京\n  22222     x\n");
}

TEST(Timelines, AreMarkedInEveryFormWhereTheRunSaysThatTheyAreOff) {
  for (const auto& [fields, mark] :
       {std::pair<std::string, std::string>("'sizes': 64, 'jobs': 50, 'strategies': 'streams'",
                                            "stretched"),
        {"'sizes': 64, 'jobs': 1, 'strategies': 'mapped'", "compressed"},
        {"'sizes': '1MiB'", ""}}) {
    const v1::Run run = Simulate("h100", "{'overlap': {" + fields + "}}");
    for (const std::string word : {"stretched", "compressed"}) {
      EXPECT_EQ(Has(run, "timeline_" + word), word == mark) << fields;
      for (const std::string& text :
           {RenderRun(run, {}, true), RunPage(run), Must(ChromeTrace(run))})
        EXPECT_EQ(text.find(word + " by ") != std::string::npos, word == mark) << text;
    }
  }
}

TEST(Timelines, SpansThatAbutStillDoInAChromeTrace) {
  v1::Run run;
  v1::Measurement& m = *run.add_measurements();
  for (int job = 0; job < 100; ++job) {
    v1::PhaseSpan& span = *m.add_timeline();
    span.set_start_seconds(job * 1.2346e-6);
    span.set_end_seconds((job + 1) * 1.2346e-6);
  }
  const std::string trace = Must(ChromeTrace(run));
  const std::regex times(R"("ts":([0-9.]+),"dur":([0-9.]+))");
  int64_t end_ns = 0;
  for (std::sregex_iterator it(trace.begin(), trace.end(), times), last; it != last; ++it) {
    ASSERT_EQ(std::llround(std::stod(it->str(1)) * 1e3), end_ns);
    end_ns += std::llround(std::stod(it->str(2)) * 1e3);
  }
  EXPECT_EQ(end_ns, 123'460);
}

TEST(Views, EachFlagSetsAFieldOfItsOwnExperiment) {
  for (const View* view : AllViews()) {
    v1::RunSpec spec;
    const auto& type = *MutableExperimentSpec(view->name, spec).GetDescriptor();
    EXPECT_EQ(&ViewOf(view->name), view);
    for (const FieldFlag& each : view->flags)
      EXPECT_NE(type.FindFieldByNumber(each.field), nullptr) << each.flag.name;
  }
}

TEST(Views, AnExperimentFromALaterReleaseIsStillShown) {
  v1::Run run = Simulate("v100", "{'check': {}}");
  for (v1::Measurement& m : *run.mutable_measurements())
    m.set_experiment(static_cast<v1::Experiment>(99));
  EXPECT_THAT(RenderRun(run, {}, true), HasSubstr("h2d pinned 64 MiB"));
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
