#include <absl/strings/str_split.h>

#include <regex>

#include "client/commands/experiment_flags.h"
#include "lib/base/text.h"
#include "lib/model/run.h"
#include "lib/output/experiments/view.h"
#include "lib/output/formats/chrome_trace.h"
#include "lib/output/formats/format.h"
#include "lib/output/html/html.h"
#include "lib/output/reports/reports.h"
#include "lib/output/runs/documents.h"
#include "lib/output/text/text.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::Not;

TEST(Axis, LabelsAreRound) {
  using enum output::Quantity;
  const auto labels = [](const output::Axis& axis) {
    std::string text;
    for (const double tick : axis.Ticks(7)) text += axis.Label(tick) + "|";
    return text;
  };
  EXPECT_EQ(labels({kSeconds, true, 0.8e-3, 30e-3}), "1 ms|2 ms|5 ms|10 ms|20 ms|");
  EXPECT_EQ(labels({kSeconds, true, 2e-6, 0.3}), "10 us|100 us|1 ms|10 ms|100 ms|");
  EXPECT_EQ(labels({kSeconds, true, 2.4e-3, 4.3e-3}), "2.5 ms|3 ms|3.5 ms|4 ms|");
  EXPECT_EQ(labels({kRate, false, 0, 57e9}), "0 GB/s|10 GB/s|20 GB/s|30 GB/s|40 GB/s|50 GB/s|");
  EXPECT_EQ(labels({kCount, true, 1, 64}), "1|2|4|8|16|32|64|");
  EXPECT_EQ(labels({kCount, true, 3, 4}), "3|4|");
  EXPECT_EQ(labels({kCount, true, 64, 4194304}), "100|1,000|10,000|100,000|1,000,000|");
  EXPECT_EQ(labels({kBytes, true, 5e3, 1e8}), "10 kB|100 kB|1 MB|10 MB|100 MB|");
  EXPECT_EQ(labels({kBytes, true, 1 << 20, 1 << 23}), "1 MiB|2 MiB|4 MiB|8 MiB|");
}

TEST(Charts, EachAllocationHasItsOwn) {
  const v1::Run run = Simulate(
      "h100", "{'offload': {'elements': [1000, 100000], 'allocations': ['each-call', 'fresh']}}");
  EXPECT_EQ(output::ChartsOf(run).size(), 2);
}

std::string TextOf(const v1::Run& run, const output::Terminal& terminal) {
  return output::RenderText(output::DocumentOf(run, {.width = terminal.width, .plots = true}),
                            terminal);
}

TEST(Terminal, OutputFitsTheWidthAndNeedsNoUnicodeOrColour) {
  for (const char* spec : {"{'transfer': {}}", "{'overlap': {}}", "{'offload': {}}"}) {
    const v1::Run run = Simulate("v100", spec);
    for (const size_t width : {72, 120}) {
      const std::string text = TextOf(run, {.interactive = true, .width = width});
      EXPECT_THAT(text, HasSubstr("+-----"));
      for (const std::string& line : Split(text, '\n')) {
        EXPECT_LE(line.size(), width) << line;
        EXPECT_TRUE(std::ranges::all_of(line, [](char c) { return c >= ' ' && c <= '~'; })) << line;
      }
    }
  }
}

TEST(Terminal, AGridKeepsToAnyWidthAndLosesNoCell) {
  const output::Grid grid{
      .columns = {{"node"}, {"a heading of some length", output::Align::kRight}, {"why"}},
      .rows = {{"gpu-node-17.example", "12.5", "the link has trained down to four lanes"}}};
  for (size_t width = 40; width <= 100; ++width) {
    const std::string text = output::RenderGrid(grid, {.width = width});
    for (const auto line : absl::StrSplit(text, '\n')) EXPECT_LE(line.size(), width) << text;
    for (const char* word : {"gpu-node-17.example", "12.5", "trained", "lanes"})
      EXPECT_THAT(text, HasSubstr(word));
  }
}

TEST(Terminal, AColumnAlignsAsItSaysWhateverItHolds) {
  const output::Grid grid{.columns = {{"name"}, {"host", output::Align::kRight}},
                          .rows = {{"1", "東京"}, {"22222", "x"}}};
  EXPECT_EQ(output::RenderGrid(grid, {}), "  name   host\n  1      東京\n  22222     x\n");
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
      for (const std::string& text : {TextOf(run, {}), output::RenderHtml(output::ReportOf(run)),
                                      Must(output::ChromeTrace(run))})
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
  const std::string trace = Must(output::ChromeTrace(run));
  const std::regex times(R"("ts":([0-9.]+),"dur":([0-9.]+))");
  int64_t end_ns = 0;
  for (std::sregex_iterator it(trace.begin(), trace.end(), times), last; it != last; ++it) {
    ASSERT_EQ(std::llround(std::stod(it->str(1)) * 1e3), end_ns);
    end_ns += std::llround(std::stod(it->str(2)) * 1e3);
  }
  EXPECT_EQ(end_ns, 123'460);
}

TEST(Views, EachFlagSetsAFieldOfItsOwnExperiment) {
  for (const output::View* view : output::AllViews()) {
    v1::RunSpec spec;
    const auto& type = *MutableExperimentSpec(view->name, spec).GetDescriptor();
    EXPECT_EQ(&output::ViewOf(view->name), view);
    for (const FieldFlag& each : CommandLineOf(view->name).flags)
      EXPECT_NE(type.FindFieldByNumber(each.field), nullptr) << each.flag.name;
  }
}

TEST(Views, AnExperimentFromALaterReleaseIsStillShown) {
  v1::Run run = Simulate("v100", "{'check': {}}");
  for (v1::Measurement& m : *run.mutable_measurements())
    m.set_experiment(static_cast<v1::Experiment>(99));
  EXPECT_THAT(TextOf(run, {}), HasSubstr("h2d pinned 64 MiB"));
}

TEST(UsersText, StaysText) {
  v1::Run run = Simulate("v100", "{'check': {}}");
  (*run.mutable_spec()->mutable_labels())["note"] = "<script>\x1b[2J";
  EXPECT_THAT(TextOf(run, {}), HasSubstr("<script>\\x1b[2J"));
  EXPECT_THAT(output::RenderHtml(output::ReportOf(run)),
              testing::AllOf(HasSubstr("&lt;script&gt;"), Not(HasSubstr("<script"))));
  EXPECT_EQ(output::CsvCell("a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
  EXPECT_EQ(output::CsvCell("=1+1"), "'=1+1");
  EXPECT_EQ(output::CsvCell("-0.5"), "-0.5");
}

}  // namespace
}  // namespace gpuferry
