#include "client/render/lists.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "client/render/comparisons.h"
#include "client/render/run_text.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/checks.h"
#include "common/model/errors.h"
#include "common/model/labels.h"
#include "common/model/links.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "common/model/times.h"

namespace gpuferry {
namespace {

// What the table of GPUs has no room for.
std::vector<std::string> NotesOn(const v1::Environment& host) {
  std::vector<std::string> notes;
  size_t hidden = 0;
  for (const v1::Device* gpu : AllDevices(host)) {
    const bool listed = gpu->index() < static_cast<uint32_t>(host.devices_size());
    const auto note = [&](const std::string& text) {
      notes.push_back(fmt::format("GPU {}{}: {}", gpu->index(),
                                  listed ? "" : " at " + gpu->pci_bus_id(), text));
    };
    if (!listed && !IsLost(*gpu)) {
      ++hidden;
    } else if (const absl::Status problem = ProblemOf(*gpu); !problem.ok()) {
      note(MessageOf(problem) + "; " + HintOf(problem));
    }
    if (gpu->confidential_computing())
      note("confidential computing is on, which limits every copy");
    if (gpu->exclusive_process()) note("its compute mode admits one process at a time");
    if (!gpu->mig_instances().empty())
      note("in MIG mode, with " + absl::StrJoin(gpu->mig_instances(), ", "));
  }
  if (hidden > 0)
    notes.push_back(fmt::format("A cgroup or a container hides {}.", Counted(hidden, "more GPU")));
  if (std::ranges::any_of(host.devices(), [](const v1::Device& gpu) {
        return gpu.path_visibility() > v1::PATH_VISIBILITY_COMPLETE;
      })) {
    notes.emplace_back(
        "This host does not show the whole PCIe path, so a narrower hop may lie above a GPU.");
  }
  return notes;
}

}  // namespace

std::string RenderDevices(const v1::ListDevicesResponse& devices, const Terminal& terminal) {
  const v1::Environment& host = devices.environment();
  std::vector<std::string> facts = {host.cpu(), Counted(host.cpu_threads(), "thread"),
                                    FormatBytes(host.memory_bytes()), LabelsInWords(host.labels())};
  if (host.has_driver_version()) facts.push_back("driver " + host.driver_version());
  if (host.has_cuda_version()) facts.push_back("built with CUDA " + host.cuda_version());
  std::erase(facts, "");
  std::string text = SimulatedBanner(devices.simulated(), terminal) +
                     terminal.Wrap("", Printable(host.host() + ": " + absl::StrJoin(facts, ", ")));
  if (AllDevices(host).empty()) return text;

  Grid grid{.columns = {{"GPU", Align::kRight},
                        {"name"},
                        {"memory", Align::kRight},
                        {"best link"},
                        {"under load"},
                        {"path to the CPU"},
                        {"NUMA", Align::kRight},
                        {"in use by"},
                        {"UUID"}}};
  for (const v1::Device& device : host.devices()) {
    grid.rows.push_back(
        {std::to_string(device.index()), device.name(),
         device.has_memory_bytes() ? FormatBytes(device.memory_bytes()) : "",
         DescribeLink(device.max_link()), DescribeLink(device.link()), DescribePath(device),
         device.has_numa_node() ? std::to_string(device.numa_node()) : "",
         device.occupancy() == v1::OCCUPANCY_UNKNOWN && !device.has_problem() ? "unknown"
                                                                              : device.used_by(),
         device.uuid()});
  }
  if (!grid.rows.empty()) text += "\n" + RenderGrid(grid, terminal);
  const std::vector<std::string> notes = NotesOn(host);
  if (!notes.empty()) text += "\n";
  for (const std::string& note : notes) text += terminal.Wrap("", Printable(note));
  return text;
}

std::string RenderRunList(const v1::ListRunsResponse& list, const Terminal& terminal) {
  if (list.runs().empty()) return "No runs.\n";
  Grid grid{.columns = {{"id"},
                        {"created", Align::kRight},
                        {"what"},
                        {"GPUs"},
                        {"state"},
                        {"verdict"},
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
                         VerdictCell(run.verdict()), std::to_string(run.measurement_count()),
                         absl::StrJoin(notes, ", ")});
  }
  return RenderGrid(grid, terminal);
}

}  // namespace gpuferry
