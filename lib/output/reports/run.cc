#include "lib/model/run.h"

#include <absl/strings/str_join.h>

#include <cmath>
#include <utility>

#include "lib/base/text.h"
#include "lib/model/fixes.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/times.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/experiments/view.h"
#include "lib/output/reports/reports.h"
#include "lib/output/runs/run_summary.h"

namespace gpuferry::output {
namespace {

void AddFindings(const v1::Run& run, Document& report) {
  constexpr size_t kMostFindings = 8;
  Section main{"Findings"};
  Section rest{"More findings"};
  if (run.has_error()) {
    const std::string fault = DescribeFault(run.error().fault());
    main.notes
        .emplace_back(run.error().message() + (fault.empty() ? "" : " (fault: " + fault + ")"))
        .tag = {NameOf(run.state()), Colour::kRed};
  }
  size_t shown = 0;
  for (const MergedFinding& finding : MergedFindingsOf(run)) {
    const bool show = finding.essential || (!finding.minor && shown++ < kMostFindings);
    (show ? main : rest).notes.push_back(finding.note);
  }
  for (const std::string& line : SkippedCases(run)) main.notes.emplace_back(line);
  report.sections.push_back(main);
  report.AddDetail(rest);
}

// Nothing, unless the run is a diagnosis.
std::vector<Figure> WhereTimeGoes(const v1::Run& run) {
  const std::optional<v1::TimeSplit> split = TimeSplitOf(run);
  if (!split) return {};
  TimeSplits figure{.rows = {{split->one_step() ? "a step" : "the recording", *split}}};
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == "phases" && split->one_step() &&
        std::isnormal(TimeSplitOf(finding).seconds()))
      figure.rows.emplace_back("the recording", TimeSplitOf(finding));
  }
  return {figure};
}

void AddMeasurements(const v1::Run& run, Document& report) {
  constexpr size_t kMostTables = 8;
  constexpr size_t kMostRows = 25;
  const MainTables main = MainTablesOf(run);
  bool whole = !main.merged && main.hidden == 0 && main.tables.size() <= kMostTables;
  for (size_t i = 0; i < std::min(main.tables.size(), kMostTables); ++i) {
    const RunTable& table = main.tables[i];
    const Grid grid = table.role == Role::kMain ? table.grid : Thinned(table.grid, kMostRows);
    whole = whole && grid.rows.size() == table.grid.rows.size();
    report.sections.push_back({i == 0 ? "Measurements" : "", grid});
  }
  if (whole) return;
  std::string heading = "Every measurement";
  for (const Grid& grid : TablesOf(run)) report.AddDetail({std::exchange(heading, ""), grid});
}

}  // namespace

Grid EnvironmentOf(const v1::Run& run) {
  const v1::Environment& host = run.environment();
  Grid grid{.title = "Run " + run.id(), .columns = {{""}, {""}}};
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) grid.rows.push_back({name, value});
  };
  add("host", host.host());
  add("host labels", LabelsInWords(host.labels()));
  add("run labels", LabelsInWords(run.spec().labels()));
  add("CPU", host.has_cpu()
                 ? fmt::format("{}, {}", host.cpu(), Counted(host.cpu_threads(), "thread"))
                 : "");
  for (const v1::Device& device : host.devices()) {
    std::vector<std::string> facts = {
        device.name(),
        DescribeLink(device.link()),
        device.uuid(),
        device.has_path_visibility() ? "path " + DescribePath(device) : "",
        device.has_serial() ? "serial " + device.serial() : "",
        device.has_vbios_version() ? "VBIOS " + device.vbios_version() : "",
        device.has_placement() ? "placed " + device.placement() : ""};
    std::erase(facts, "");
    add(fmt::format("GPU {}", device.index()), absl::StrJoin(facts, ", "));
  }
  add("kernel", host.kernel());
  add("driver", host.driver_version());
  add("CUDA", host.cuda_version());
  add("gpuferry", host.gpuferry_version());
  add("simulation", host.simulation());
  add("imported from", run.imported_from());
  return grid;
}

void AddCharts(std::vector<Figure> first, const std::vector<Chart>& charts,
               const std::vector<Timelines>& timelines, Document& report) {
  constexpr size_t kMostCharts = 4;
  Section main{.heading = "Charts", .figures = std::move(first)};
  Section rest{"More charts"};
  for (size_t i = 0; i < charts.size(); ++i)
    (i < kMostCharts ? main : rest).figures.emplace_back(charts[i]);
  for (size_t i = 0; i < timelines.size(); ++i)
    (i == 0 ? main : rest).figures.emplace_back(timelines[i]);
  report.sections.push_back(main);
  report.AddDetail(rest);
}

Document ReportOf(const v1::Run& run, const std::vector<Section>& node) {
  const v1::Environment& host = run.environment();
  const std::string machine = host.devices().empty() ? host.host() : host.devices(0).name();
  Document report{
      .simulated = run.simulated(),
      .answer = {OpeningOf(run)},
      .about = fmt::format("Run {}{}{}", run.id(), host.host().empty() ? "" : " on " + host.host(),
                           run.has_end_time() ? ", " + FormatTime(run.end_time()) : ""),
      .title = KindOf(run) + (machine.empty() ? "" : " on " + machine)};
  AddFindings(run, report);
  report.sections.insert(report.sections.end(), node.begin(), node.end());
  AddCharts(WhereTimeGoes(run), ChartsOf(run), TimelinesOf(run), report);
  AddMeasurements(run, report);
  report.AddDetail({"Environment", EnvironmentOf(run)});
  return report;
}

}  // namespace gpuferry::output
