#include "lib/output/runs/run_text.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/repeats.h"
#include "lib/model/run.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/experiments/view.h"
#include "lib/output/text/plot.h"

namespace gpuferry::output {
namespace {

constexpr std::ptrdiff_t kMostLines = 60;
// For findings that are not essential, without their code sketches.
constexpr std::ptrdiff_t kMostFindingLines = 20;
// Of a sweep: fewer would not show its shape.
constexpr size_t kFewestRows = 9;

std::ptrdiff_t LinesIn(const std::string& text) { return std::ranges::count(text, '\n'); }

double SecondsOf(const google::protobuf::Timestamp& time) {
  return static_cast<double>(time.seconds()) + time.nanos() / 1e9;
}

std::string WhatItRanOn(const v1::Run& run, const Terminal& terminal) {
  const v1::Environment& host = run.environment();
  std::string line = fmt::format("Run {}: {}", run.id(), KindOf(run));
  if (!host.host().empty()) line += " on " + host.host();
  if (run.has_imported_from()) {
    line += ", imported from " + run.imported_from();
  } else {
    line += ", " + NameOf(run.state());
  }
  // The host's clock may have been set back meanwhile.
  if (run.has_start_time() && SecondsOf(run.end_time()) >= SecondsOf(run.start_time()))
    line += " after " + FormatSeconds(SecondsOf(run.end_time()) - SecondsOf(run.start_time()));
  if (run.has_waiting()) line += fmt::format(" ({})", run.waiting().reason());
  if (!run.spec().labels().empty())
    line += fmt::format(" [{}]", LabelsInWords(run.spec().labels()));
  std::vector<Statement> gpus;
  for (const v1::Device& device : host.devices()) {
    std::vector<std::string> facts = {device.name(), DescribeLink(device.link())};
    if (!IsSameLink(NarrowestLink(device), device.link()))
      facts.push_back("behind " + DescribeLink(NarrowestLink(device)));
    if (device.path_visibility() == v1::PATH_VISIBILITY_HIDDEN) facts.emplace_back("path hidden");
    if (device.has_numa_node()) facts.push_back(device.placement());
    if (host.has_driver_version()) facts.push_back("driver " + host.driver_version());
    std::erase(facts, "");
    gpus.push_back({.gpu = device.index(), .key = absl::StrJoin(facts, ", ")});
  }
  std::string text = terminal.Wrap("", Printable(line));
  for (const Repeat& alike : MergeRepeats(gpus))
    text += terminal.Wrap("", Printable(WithGpus(gpus[alike.members.front()].key, alike.gpus)));
  return text;
}

std::string Footer(const v1::Run& run, const Terminal& terminal) {
  std::string text = "\n";
  for (const std::string& line : SkippedCases(run)) text += terminal.Wrap("", Printable(line));
  return text + WhatItRanOn(run, terminal);
}

std::vector<std::string> Plots(const v1::Run& run, const Terminal& terminal) {
  std::vector<std::string> plots;
  for (const Chart& chart : ChartsOf(run)) {
    if (!chart.report_only) plots.push_back("\n" + PlotChart(chart, terminal));
  }
  for (const Timelines& timelines : TimelinesOf(run))
    plots.push_back("\n" + PlotTimelines(timelines, terminal));
  return plots;
}

std::string RenderFinding(const MergedFinding& merged, const Terminal& terminal) {
  const v1::Finding& finding = *merged.first;
  const Cell tag = TagOf(finding);
  const std::string lead =
      tag.text.empty() ? "  - " : "  " + terminal.Paint(tag.colour, tag.text) + ": ";
  std::string text = terminal.Wrap(lead, Printable(merged.text));
  const std::string indent(DisplayWidth(lead), ' ');
  for (const std::string& note : merged.notes) text += terminal.Wrap(indent, Printable(note));
  if (finding.has_advice())
    text +=
        terminal.Wrap(indent + terminal.Paint(Colour::kCyan, "-> "), Printable(finding.advice()));
  const std::vector<std::string> sketch =
      absl::StrSplit(finding.sketch(), '\n', absl::SkipWhitespace());
  for (const std::string& line : sketch) {
    const size_t depth = std::min<size_t>(line.find_first_not_of(' '), 8);
    text += terminal.Wrap(indent + std::string(5 + depth, ' '), Printable(line));
  }
  return text;
}

std::string UnderHeading(const std::string& findings, const Terminal& terminal) {
  return findings.empty() ? "" : "\n" + terminal.Paint(Colour::kBold, "Findings") + "\n" + findings;
}

std::string Everything(const v1::Run& run, const Terminal& terminal, bool plots) {
  std::string findings;
  for (const MergedFinding& finding : MergedFindingsOf(run))
    findings += RenderFinding(finding, terminal);
  std::string text = UnderHeading(findings, terminal);
  for (const Grid& grid : TablesOf(run)) text += "\n" + RenderGrid(grid, terminal);
  if (plots) text += absl::StrJoin(Plots(run, terminal), "");
  return text + Footer(run, terminal);
}

// The part of the evidence that fits, and what it leaves out.
struct Excerpt {
  std::string text;
  size_t left_out = 0;
  size_t rows_left_out = 0;
};

// The first finding is always shown.
Excerpt MainFindings(const v1::Run& run, std::ptrdiff_t limits, const Terminal& terminal) {
  Excerpt excerpt;
  std::ptrdiff_t optional_room = kMostFindingLines;
  bool full = false;
  for (const MergedFinding& finding : MergedFindingsOf(run)) {
    if (!finding.essential && (finding.minor || full)) {
      ++excerpt.left_out;
      continue;
    }
    const std::string text = RenderFinding(finding, terminal);
    limits -= LinesIn(text);
    if (!finding.essential) {
      optional_room -= LinesIn(text) - LinesIn(finding.first->sketch());
      full = !excerpt.text.empty() && (limits < 0 || optional_room < 0);
    }
    if (full && !finding.essential) {
      ++excerpt.left_out;
    } else {
      excerpt.text += text;
    }
  }
  excerpt.text = UnderHeading(excerpt.text, terminal);
  return excerpt;
}

Excerpt FirstTables(const MainTables& main, size_t count, size_t rows, const Terminal& terminal) {
  count = std::min(count, main.tables.size());
  Excerpt excerpt{.left_out = main.hidden + main.tables.size() - count};
  for (const RunTable& table : std::span(main.tables).first(count)) {
    const bool sweep = table.role == Role::kSweep || table.role == Role::kSummary;
    const Grid grid = sweep ? Thinned(table.grid, rows) : table.grid;
    excerpt.rows_left_out += table.grid.rows.size() - grid.rows.size();
    excerpt.text += "\n" + RenderGrid(grid, terminal);
  }
  return excerpt;
}

// As many tables as fit, and then as many of their rows. The first is always shown.
Excerpt TablesThatFit(const MainTables& main, std::ptrdiff_t limits, const Terminal& terminal) {
  const auto fit = [&](size_t count, size_t rows) {
    return LinesIn(FirstTables(main, count, rows, terminal).text) <= limits;
  };
  size_t count = 1;
  while (count < main.tables.size() && fit(count + 1, kFewestRows)) ++count;
  size_t rows = kFewestRows;
  while (rows < kMostLines && fit(count, rows + 1)) ++rows;
  return FirstTables(main, count, rows, terminal);
}

std::string Some(size_t count, std::string_view noun) {
  return count == 0 ? "" : Counted(count, noun);
}

std::string WhatMatters(const v1::Run& run, const Terminal& terminal, bool with_plots,
                        std::ptrdiff_t limits) {
  const MainTables main = MainTablesOf(run);
  const std::vector<std::string> plots =
      with_plots ? Plots(run, terminal) : std::vector<std::string>();
  const std::string footer = Footer(run, terminal);
  std::string drawn = plots.empty() ? "" : plots.front();
  // The findings' heading takes two lines, and the hint up to two.
  constexpr std::ptrdiff_t kHeadingLines = 2;
  constexpr std::ptrdiff_t kHintLines = 2;
  limits -= LinesIn(footer) + LinesIn(drawn) + kHintLines;

  const Excerpt findings = MainFindings(
      run, limits - kHeadingLines - LinesIn(FirstTables(main, 1, kFewestRows, terminal).text),
      terminal);
  limits -= LinesIn(findings.text);
  const Excerpt tables = TablesThatFit(main, limits, terminal);
  limits -= LinesIn(tables.text);
  size_t shown = std::min<size_t>(plots.size(), 1);
  for (; shown < plots.size() && (limits -= LinesIn(plots[shown])) >= 0; ++shown)
    drawn += plots[shown];
  return findings.text + tables.text + drawn + footer +
         DetailsHint({Some(findings.left_out, "finding"), Some(tables.left_out, "table"),
                      Some(tables.rows_left_out, "row"), Some(plots.size() - shown, "plot"),
                      main.merged ? "each GPU's own figures" : ""},
                     terminal);
}

}  // namespace

std::string DescribeFault(v1::Fault fault) {
  switch (fault) {
    case v1::FAULT_GPU:
      return "the GPU's";
    case v1::FAULT_REQUEST:
      return "the request's, not the GPU's";
    case v1::FAULT_GPUFERRY:
      return "gpuferry's own; this is not evidence against the GPU";
    default:
      return "";
  }
}

std::string RenderAnswer(std::vector<Cell> answer, bool simulated, const Terminal& terminal) {
  if (simulated) {
    answer.at(0).text.insert(0, "SIMULATED: ");
    answer.emplace_back(kSimulatedNotice, Colour::kYellow);
  }
  std::string text;
  for (const Cell& line : answer)
    text += terminal.Wrap("", terminal.Paint(line.colour, Printable(line.text)));
  return text;
}

std::string DetailsHint(std::vector<std::string> left_out, const Terminal& terminal) {
  std::erase(left_out, "");
  if (left_out.empty()) return "";
  return terminal.Wrap(
      "", terminal.Paint(Colour::kDim, fmt::format("--details adds {}.", ListInWords(left_out))));
}

std::string RenderRun(const v1::Run& run, const Terminal& terminal, bool plots, bool details) {
  const std::string opening = RenderAnswer({OpeningOf(run)}, run.simulated(), terminal);
  return opening + (details ? Everything(run, terminal, plots)
                            : WhatMatters(run, terminal, plots, kMostLines - LinesIn(opening)));
}

}  // namespace gpuferry::output
