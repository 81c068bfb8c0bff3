#include "lib/model/run.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/alike.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/strategy_code.h"
#include "lib/model/times.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/experiments/view.h"
#include "lib/output/runs/documents.h"
#include "lib/output/runs/health.h"
#include "lib/output/runs/run_summary.h"
#include "lib/output/text/text.h"

namespace gpuferry::output {
namespace {

constexpr std::ptrdiff_t kMostLines = 60;
// For findings that are not essential, without their code sketches.
constexpr std::ptrdiff_t kMostFindingLines = 20;
// Of a sweep: fewer would not show its shape.
constexpr size_t kFewestRows = 9;

Section Footer(const v1::Run& run) {
  const v1::Environment& host = run.environment();
  std::string line = fmt::format("Run {}: {}", run.id(), KindOf(run));
  if (!host.host().empty()) line += " on " + host.host();
  if (run.has_imported_from()) {
    line += ", imported from " + run.imported_from();
  } else {
    line += ", " + NameOf(run.state());
  }
  // The host's clock may have been set back meanwhile.
  if (run.has_start_time() && UnixSeconds(run.end_time()) >= UnixSeconds(run.start_time()))
    line += " after " + FormatSeconds(UnixSeconds(run.end_time()) - UnixSeconds(run.start_time()));
  if (run.has_waiting()) line += fmt::format(" ({})", run.waiting().reason());
  if (!run.spec().labels().empty())
    line += fmt::format(" [{}]", LabelsInWords(run.spec().labels()));
  std::vector<GpuItem> gpus;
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
  Section footer;
  for (const std::string& skipped : SkippedCases(run)) footer.paragraphs.emplace_back(skipped);
  footer.paragraphs.emplace_back(line);
  for (const AlikeGroup& alike : GroupAlike(gpus))
    footer.paragraphs.emplace_back(WithGpus(gpus[alike.members.front()].key, alike.gpus));
  return footer;
}

std::vector<Section> Plots(const v1::Run& run) {
  std::vector<Section> plots;
  for (const Chart& chart : ChartsOf(run)) {
    if (!chart.report_only) plots.push_back({.figures = {chart}});
  }
  for (const Timelines& timelines : TimelinesOf(run)) plots.push_back({.figures = {timelines}});
  return plots;
}

std::vector<Section> Everything(const v1::Run& run, const std::vector<Section>& plots) {
  std::vector<Section> sections = {{"Findings"}};
  for (const MergedFinding& finding : MergedFindingsOf(run, /*merge=*/false))
    sections[0].notes.push_back(finding.note);
  for (const Grid& grid : TablesOf(run)) sections.push_back({.table = grid});
  sections.insert(sections.end(), plots.begin(), plots.end());
  sections.push_back(Footer(run));
  return sections;
}

// Fills a document with what matters most, and notes what it leaves out.
class Excerpt {
 public:
  Excerpt(const v1::Run& run, size_t width, Document& document)
      : run_(run), width_(width), tables_(MainTablesOf(run)), document_(document) {}

  // The first finding, table and plot are always shown.
  void Fill(const std::vector<Section>& plots) {
    constexpr std::ptrdiff_t kHintLines = 2;
    const Section footer = Footer(run_);
    room_ -= std::ranges::count(RenderText(document_, {.width = width_}), '\n');
    room_ -= Lines({footer}) + kHintLines;
    if (!plots.empty()) room_ -= Lines({plots.front()});
    AddFindings();
    AddTables();
    size_t shown = 0;
    while (shown < plots.size() && (shown == 0 || (room_ -= Lines({plots[shown]})) >= 0))
      document_.sections.push_back(plots[shown++]);
    LeaveOut(plots.size() - shown, "plot");
    if (tables_.merged) document_.left_out.emplace_back("each GPU's own figures");
    document_.sections.push_back(footer);
  }

 private:
  std::ptrdiff_t Lines(const std::vector<Section>& sections) const {
    std::ptrdiff_t lines = 0;
    for (const Section& section : sections) lines += LinesOf(section, width_);
    return lines;
  }

  void LeaveOut(size_t count, std::string_view noun) {
    if (count > 0) document_.left_out.push_back(Counted(count, noun));
  }

  std::vector<Section> FirstTables(size_t count, size_t rows) const {
    std::vector<Section> sections;
    for (const RunTable& table :
         std::span(tables_.tables).first(std::min(count, tables_.tables.size()))) {
      const bool sweep = table.role == Role::kSweep || table.role == Role::kSummary;
      sections.push_back({.table = sweep ? Thinned(table.grid, rows) : table.grid});
    }
    return sections;
  }

  void AddFindings() {
    constexpr std::ptrdiff_t kHeadingLines = 2;
    std::ptrdiff_t room = room_ - kHeadingLines - Lines(FirstTables(1, kFewestRows));
    std::ptrdiff_t optional_room = kMostFindingLines;
    bool full = false;
    Section section{"Findings"};
    std::vector<MergedFinding> findings = MergedFindingsOf(run_);
    for (MergedFinding& finding : findings) {
      if (finding.code == kCodeFinding) {
        finding.note.code.clear();
        if (document_.left_out.empty()) document_.left_out.emplace_back("the code");
      }
      if (!finding.essential && (finding.minor || full)) continue;
      const std::ptrdiff_t lines = Lines({{.notes = {finding.note}}}) - 1;
      room -= lines;
      if (!finding.essential) {
        optional_room -= lines - std::ranges::count(finding.note.code, '\n');
        full = !section.empty() && (room < 0 || optional_room < 0);
      }
      if (finding.essential || !full) section.notes.push_back(finding.note);
    }
    LeaveOut(findings.size() - section.notes.size(), "finding");
    room_ -= Lines({section});
    document_.sections.push_back(section);
  }

  // As many tables as fit, and then as many of their rows.
  void AddTables() {
    const auto fit = [&](size_t count, size_t rows) {
      return Lines(FirstTables(count, rows)) <= room_;
    };
    size_t count = 1;
    while (count < tables_.tables.size() && fit(count + 1, kFewestRows)) ++count;
    size_t rows = kFewestRows;
    while (rows < kMostLines && fit(count, rows + 1)) ++rows;

    const std::vector<Section> shown = FirstTables(count, rows);
    size_t thinned = 0;
    for (size_t i = 0; i < shown.size(); ++i)
      thinned += tables_.tables[i].grid.rows.size() - shown[i].table.rows.size();
    LeaveOut(tables_.hidden + tables_.tables.size() - shown.size(), "table");
    LeaveOut(thinned, "row");
    room_ -= Lines(shown);
    document_.sections.insert(document_.sections.end(), shown.begin(), shown.end());
  }

  const v1::Run& run_;
  const size_t width_;
  const MainTables tables_;
  Document& document_;
  std::ptrdiff_t room_ = kMostLines;
};

}  // namespace

Document DocumentOf(const v1::Run& run, const LayoutLimits& limits) {
  Document document{run.simulated(), {OpeningOf(run)}};
  if (!run.unfit_gpus().empty()) {
    // Good figures must not be the first thing that is read of such a node.
    const bool good = run.verdict() < v1::VERDICT_FAIL && !run.has_error();
    document.answer.emplace(good ? document.answer.begin() : document.answer.end(),
                            "The node is " + StandingFaults(run.unfit_gpus()), Colour::kRed);
  }
  const std::vector<Section> plots = limits.plots ? Plots(run) : std::vector<Section>();
  if (limits.details) {
    document.sections = Everything(run, plots);
  } else {
    Excerpt(run, limits.width, document).Fill(plots);
  }
  return document;
}

}  // namespace gpuferry::output
