#include "client/render/lists.h"

#include <absl/strings/str_join.h>

#include "client/render/run_text.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/errors.h"
#include "common/model/labels.h"
#include "common/model/names.h"
#include "common/model/run.h"

namespace gpuferry {

std::string RenderDevices(const v1::ListDevicesResponse& devices, const Terminal& terminal) {
  const v1::Environment& host = devices.environment();
  std::vector<std::string> facts = {host.cpu(), Counted(host.cpu_threads(), "thread"),
                                    FormatBytes(host.memory_bytes()), LabelsInWords(host.labels())};
  if (host.has_driver_version()) facts.push_back("driver " + host.driver_version());
  if (host.has_cuda_version()) facts.push_back("built with CUDA " + host.cuda_version());
  std::erase(facts, "");
  std::string text = SimulatedBanner(devices.simulated(), terminal) +
                     terminal.Wrap("", Printable(host.host() + ": " + absl::StrJoin(facts, ", ")));
  if (host.devices().empty()) return text;

  Grid grid{.columns = {{"GPU", Align::kRight},
                        {"name"},
                        {"memory", Align::kRight},
                        {"best link"},
                        {"under load"},
                        {"NUMA", Align::kRight},
                        {"in use by"},
                        {"UUID"}}};
  std::string problems;
  for (const v1::Device& device : host.devices()) {
    grid.rows.push_back({std::to_string(device.index()), device.name(),
                         device.has_memory_bytes() ? FormatBytes(device.memory_bytes()) : "",
                         DescribeLink(device.max_link()), DescribeLink(device.link()),
                         device.has_numa_node() ? std::to_string(device.numa_node()) : "",
                         device.used_by(), device.uuid()});
    if (!device.has_problem()) continue;
    const absl::Status problem = ProblemOf(device);
    problems += terminal.Wrap(fmt::format("GPU {}: ", device.index()),
                              Printable(MessageOf(problem) + "; " + HintOf(problem)));
  }
  return text + "\n" + RenderGrid(grid, terminal) + (problems.empty() ? "" : "\n" + problems);
}

std::string RenderRunList(const v1::ListRunsResponse& list, const Terminal& terminal) {
  if (list.runs().empty()) return "No runs.\n";
  Grid grid{.columns = {{"id"},
                        {"created", Align::kRight},
                        {"what"},
                        {"GPUs"},
                        {"state"},
                        {"results", Align::kRight},
                        {"notes"}}};
  for (const v1::Run& run : list.runs()) {
    std::vector<std::string> notes = {run.simulated() ? "simulated" : "",
                                      run.baseline() ? "baseline" : "",
                                      run.scheduled() ? "scheduled" : "", run.waiting().reason(),
                                      LabelsInWords(run.spec().labels())};
    std::erase(notes, "");
    const bool went_wrong =
        run.state() == v1::RUN_STATE_FAILED || run.state() == v1::RUN_STATE_INTERRUPTED;
    grid.rows.push_back({run.id(), FormatTime(run.create_time()), KindOf(run),
                         absl::StrJoin(run.spec().gpus(), ","),
                         Cell(NameOf(run.state()), went_wrong ? Colour::kRed : Colour::kPlain),
                         std::to_string(run.measurement_count()), absl::StrJoin(notes, ", ")});
  }
  return RenderGrid(grid, terminal);
}

}  // namespace gpuferry
