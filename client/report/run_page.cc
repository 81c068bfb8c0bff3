#include "client/report/run_page.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "client/experiments/view.h"
#include "client/render/run_text.h"
#include "client/report/html.h"
#include "client/report/svg.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/labels.h"
#include "common/model/links.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "common/model/times.h"

namespace gpuferry {

std::string HtmlFindings(const v1::Run& run) {
  std::string html;
  if (run.has_error()) {
    const std::string fault = DescribeFault(run.error().fault());
    html += fmt::format("<li>{} {}{}</li>", HtmlSpan({NameOf(run.state()), Colour::kRed}),
                        Escape(run.error().message()),
                        fault.empty() ? "" : Escape(" (fault: " + fault + ")"));
  }
  for (const v1::Finding& finding : run.findings()) {
    html += fmt::format("<li>{} {}", HtmlSpan(TagOf(finding)), Escape(TextOf(run, finding)));
    if (finding.has_advice())
      html += fmt::format(R"(<span class="advice">{}</span>)", Escape(finding.advice()));
    if (finding.has_sketch()) html += "<pre>" + Escape(finding.sketch()) + "</pre>";
    html += "</li>\n";
  }
  for (const std::string& line : SkippedCases(run)) html += "<li>" + Escape(line) + "</li>";
  return HtmlItems(html);
}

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

std::string RunPage(const v1::Run& run) {
  std::string figures = HtmlCharts(ChartsOf(run));
  for (const Timelines& timelines : TimelinesOf(run))
    figures += HtmlFigure(timelines.title, TimelinesSvg(timelines), true);
  const std::string machine = run.environment().devices().empty()
                                  ? run.environment().host()
                                  : run.environment().devices(0).name();
  return HtmlPage(fmt::format("{} on {}", KindOf(run), machine),
                  fmt::format("Run {}{}", run.id(),
                              run.has_end_time() ? ", " + FormatTime(run.end_time()) : ""),
                  run.simulated(),
                  HtmlSection("Findings", HtmlFindings(run)) + HtmlSection("Charts", figures) +
                      HtmlSection("Measurements", HtmlTables(TablesOf(run))) +
                      HtmlSection("Environment", HtmlEnvironment(run)));
}

}  // namespace gpuferry
