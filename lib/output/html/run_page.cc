#include "lib/output/html/run_page.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "lib/output/experiments/main_tables.h"
#include "lib/output/experiments/view.h"
#include "lib/output/html/html.h"
#include "lib/output/html/svg.h"
#include "lib/output/runs/run_text.h"

namespace gpuferry::output {

namespace {

// What a page shows before anything is unfolded.
constexpr size_t kMostFindings = 8;
constexpr size_t kMostCharts = 4;
constexpr size_t kMostTables = 8;
constexpr size_t kMostRows = 25;

// The part of a section that is shown at once, and the part that is folded away.
struct Parts {
  std::string main;
  std::string rest;
};

std::string HtmlFinding(const MergedFinding& merged) {
  const v1::Finding& finding = *merged.first;
  std::string html = fmt::format("<li>{} {}", HtmlSpan(TagOf(finding)), Escape(merged.text));
  for (const std::string& note : merged.notes)
    html += fmt::format(R"(<span class="note">{}</span>)", Escape(note));
  if (finding.has_advice())
    html += fmt::format(R"(<span class="advice">{}</span>)", Escape(finding.advice()));
  if (finding.has_sketch()) html += "<pre>" + Escape(finding.sketch()) + "</pre>";
  return html + "</li>\n";
}

Parts FindingItems(const v1::Run& run) {
  Parts items;
  if (run.has_error()) {
    const std::string fault = DescribeFault(run.error().fault());
    items.main = fmt::format("<li>{} {}{}</li>", HtmlSpan({NameOf(run.state()), Colour::kRed}),
                             Escape(run.error().message()),
                             fault.empty() ? "" : Escape(" (fault: " + fault + ")"));
  }
  size_t shown = 0;
  for (const MergedFinding& finding : MergedFindingsOf(run)) {
    const bool main = finding.essential || (!finding.minor && shown++ < kMostFindings);
    (main ? items.main : items.rest) += HtmlFinding(finding);
  }
  for (const std::string& line : SkippedCases(run)) items.main += "<li>" + Escape(line) + "</li>";
  return items;
}

Parts Figures(const v1::Run& run) {
  Parts figures;
  size_t shown = 0;
  for (const Chart& chart : ChartsOf(run))
    (shown++ < kMostCharts ? figures.main : figures.rest) += HtmlCharts({chart});
  shown = 0;
  for (const Timelines& timelines : TimelinesOf(run)) {
    (shown++ == 0 ? figures.main : figures.rest) +=
        HtmlFigure(timelines.title, TimelinesSvg(timelines), true);
  }
  return figures;
}

Parts Measurements(const v1::Run& run) {
  Parts tables{.rest = HtmlTables(TablesOf(run))};
  size_t shown = 0;
  for (const RunTable& table : MainTablesOf(run).tables) {
    if (shown++ == kMostTables) break;
    tables.main +=
        HtmlTable(table.role == Role::kMain ? table.grid : Thinned(table.grid, kMostRows));
  }
  if (tables.rest == tables.main) tables.rest.clear();
  return tables;
}

}  // namespace

std::string HtmlEnvironment(const v1::Run& run) {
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
  return HtmlTable(grid);
}

std::string HtmlCharts(const std::vector<Chart>& charts) {
  std::string html;
  for (const Chart& chart : charts) html += HtmlFigure(chart.title, ChartSvg(chart), false);
  return html;
}

std::string RunPage(const v1::Run& run, const std::string& node_html) {
  const Parts findings = FindingItems(run);
  const Parts figures = Figures(run);
  const Parts tables = Measurements(run);
  const std::string machine = run.environment().devices().empty()
                                  ? run.environment().host()
                                  : run.environment().devices(0).name();
  return HtmlPage(
      KindOf(run) + (machine.empty() ? "" : " on " + machine),
      fmt::format("Run {}{}{}", run.id(),
                  run.environment().host().empty() ? "" : " on " + run.environment().host(),
                  run.has_end_time() ? ", " + FormatTime(run.end_time()) : ""),
      run.simulated(),
      HtmlAnswer({OpeningOf(run)}) + HtmlSection("Findings", HtmlItems(findings.main)) +
          HtmlDetails("More findings", HtmlItems(findings.rest)) + node_html +
          HtmlSection("Charts", figures.main) + HtmlDetails("More charts", figures.rest) +
          HtmlSection("Measurements", tables.main) + HtmlDetails("Every measurement", tables.rest) +
          HtmlDetails("Environment", HtmlEnvironment(run)));
}

}  // namespace gpuferry::output
