// The part of Metrics that makes the page. Its gauges are made afresh for each scrape, so no series
// goes stale, and an unknown value has none.
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/gpu_list.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "server/daemon/metrics/metrics.h"
#include "server/daemon/metrics/node_problem.h"

namespace gpuferry {
namespace {

using LabelList = std::vector<prometheus::ClientMetric::Label>;

LabelList With(LabelList labels, const LabelList& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

struct Gauges {
  void Add(const std::string& suffix, const std::string& help, LabelList labels, double value) {
    if (!std::isfinite(value)) return;
    const std::string name = "gpuferry_" + suffix;
    auto family = std::ranges::find(families, name, &prometheus::MetricFamily::name);
    if (family == families.end())
      family = families.insert(family, {name, help, prometheus::MetricType::Gauge, {}});
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    for (prometheus::ClientMetric::Label& label : metric.label)
      label.value = PrintableLines(label.value);
    metric.gauge.value = value;
  }

  std::vector<prometheus::MetricFamily> families;
};

void AddHost(const worker::v1::Inventory& inventory, Gauges& gauges) {
  const v1::Environment& host = inventory.environment();
  gauges.Add("build_info", "The daemon's version, and the CUDA that it was built with.",
             {{"version", host.gpuferry_version()}, {"cuda_version", host.cuda_version()}}, 1);
  LabelList labels = {
      {"host", host.host()}, {"cpu", host.cpu()}, {"driver_version", host.driver_version()}};
  const std::map<std::string, std::string> sorted(host.labels().begin(), host.labels().end());
  for (const auto& [key, value] : sorted) {
    std::string name = "label_";
    for (const unsigned char c : key)
      name += std::isalnum(c) != 0 ? static_cast<char>(std::tolower(c)) : '_';
    if (std::ranges::count(labels, name, &prometheus::ClientMetric::Label::name) == 0)
      labels.push_back({name, value});
  }
  gauges.Add("host_info", "The host, with each of its labels as label_KEY.", labels, 1);
  gauges.Add("simulated", "Whether this daemon's figures come from the simulator.", {},
             host.has_simulation());
  const auto usable = std::ranges::count_if(
      host.devices(), [](const v1::Device& device) { return !device.has_problem(); });
  gauges.Add("devices", "GPUs that can be measured.", {},
             inventory.has_problem() ? 0 : static_cast<double>(usable));
}

void AddLink(const LabelList& gpu, const std::string& state, const v1::Link& link, Gauges& gauges) {
  const LabelList labels = With(gpu, {{"state", state}});
  if (link.has_generation())
    gauges.Add("link_generation",
               "The PCIe generation: the best possible (max), under the last check's load "
               "(loaded), or at the last look (present).",
               labels, link.generation());
  if (link.has_width())
    gauges.Add("link_lanes", "The PCIe width, by the same states as gpuferry_link_generation.",
               labels, link.width());
}

void AddDevice(const LabelList& gpu, const v1::Device& device, Gauges& gauges) {
  gauges.Add("device_info", "A GPU of this host.",
             With(gpu, {{"name", device.name()}, {"pci_bus_id", device.pci_bus_id()}}), 1);
  if (device.occupancy() != v1::OCCUPANCY_UNKNOWN)
    gauges.Add("device_busy", "Whether another process was using the GPU at the last look.", gpu,
               device.has_used_by());
  AddLink(gpu, "max", device.max_link(), gauges);
  AddLink(gpu, "present", device.present_link(), gauges);
  if (device.has_present_link())
    gauges.Add("device_throttled",
               "Whether the GPU was slowing itself for heat or power faults at the last look.", gpu,
               !device.throttling().empty());
  if (device.has_pcie_replays())
    gauges.Add("pcie_replays", "PCIe packets sent again since the driver was loaded.", gpu,
               static_cast<double>(device.pcie_replays()));
}

void AddCheck(const LabelList& gpu, const v1::CheckRecord& check, Gauges& gauges) {
  const v1::Device& device = check.environment().devices(0);
  const v1::Link& narrowest = NarrowestLink(device);
  AddLink(gpu, "loaded", device.link(), gauges);
  if (!IsSameLink(narrowest, device.link())) AddLink(gpu, "path", narrowest, gauges);
  gauges.Add("check_verdict", "The last standard check: 0 pass, 1 warn, 2 fail.", gpu,
             check.verdict() == v1::VERDICT_PASS   ? 0
             : check.verdict() == v1::VERDICT_WARN ? 1
                                                   : 2);
  if (check.has_likely_cause())
    gauges.Add("check_cause_info", "The likely cause of the last check's warning or failure.",
               With(gpu, {{"cause", NameOf(check.likely_cause())}}), 1);
  gauges.Add("check_timestamp_seconds", "When the last standard check ended.", gpu,
             static_cast<double>(check.time().seconds()));
  if (check.has_latency_seconds())
    gauges.Add("check_latency_seconds",
               "One 4 KiB pinned copy to the GPU, waited for, in the last check.", gpu,
               check.latency_seconds());
  if (check.has_overlap_efficiency())
    gauges.Add("overlap_efficiency_ratio",
               "The ideal pipeline's time over the measured one's, in the last check.", gpu,
               check.overlap_efficiency());
  const std::optional<double> raw = RawBytesPerSecond(narrowest);
  if (!raw || !HasFigures(check)) return;
  const std::string help =
      "Pinned bandwidth in the last check, as a share of what the link can carry.";
  gauges.Add("link_share_ratio", help, With(gpu, {{"direction", "h2d"}}),
             check.h2d_bytes_per_second() / *raw);
  gauges.Add("link_share_ratio", help, With(gpu, {{"direction", "d2h"}}),
             check.d2h_bytes_per_second() / *raw);
}

void AddTransfer(LabelList labels, const LatestValue& latest, Gauges& gauges) {
  const v1::Measurement& m = latest.measurement;
  for (const char* field : {"direction", "duplex", "memory", "engine", "call", "clock"})
    labels.push_back({field, FieldText(m, field)});
  std::string size = FormatBytes(m.bytes());
  std::erase(size, ' ');
  labels.push_back({"size", size});
  labels.push_back({"source", latest.standard ? "check" : "experiment"});
  gauges.Add("transfer_bytes_per_second", "The latest bandwidth of one kind of copy.",
             std::move(labels), m.bytes_per_second());
}

void AddNodeProblem(const LabelList& node, const NodeProblem& problem, Gauges& gauges) {
  const bool judged = problem.verdict != v1::VERDICT_UNSPECIFIED;
  gauges.Add("node_problem_info",
             "Why the host needs action or could not be judged, and what to do.",
             With(node, {{"needs_action", problem.needs_action ? "true" : "false"},
                         {"verdict", judged ? NameOf(problem.verdict) : ""},
                         {"cause", judged ? NameOf(problem.cause) : ""},
                         {"gpus", GpuRanges(problem.gpus)},
                         {"problem", problem.words},
                         {"remedy", problem.remedy}}),
             1);
  if (!problem.needs_action) return;
  gauges.Add("node_problem_rank", "For sorting the hosts that need action: lower is worse.", node,
             problem.rank);
  gauges.Add("node_bad_since_timestamp_seconds", "Since when the host has needed action.", node,
             static_cast<double>(problem.since_unix_seconds));
}

void AddGpus(const worker::v1::Inventory& inventory, Store& store, Gauges& gauges) {
  const bool simulated = inventory.environment().has_simulation();
  const LabelList node = {{"simulated", simulated ? "true" : "false"}};
  const auto labels_of = [&](const v1::Device& device) {
    return With({{"gpu", std::to_string(device.index())}, {"UUID", device.uuid()}}, node);
  };
  std::vector<v1::CheckRecord> checks;
  for (const v1::Device& device : inventory.environment().devices()) {
    const LabelList gpu = labels_of(device);
    AddDevice(gpu, device, gauges);
    if (const auto check = store.LatestCheck(device.uuid()).value_or(std::nullopt))
      AddCheck(gpu, checks.emplace_back(*check), gauges);
    for (const LatestValue& latest :
         store.Latest(device.uuid()).value_or(std::vector<LatestValue>()))
      AddTransfer(gpu, latest, gauges);
  }
  for (const v1::CheckRecord& check :
       store.MissingGpus(simulated).value_or(std::vector<v1::CheckRecord>())) {
    const v1::Device& gone = check.environment().devices(0);
    // One that is back has this check among its own series, until the next.
    if (gone.uuid().empty() ||
        std::ranges::count(inventory.environment().devices(), gone.uuid(), &v1::Device::uuid) == 0)
      AddCheck(labels_of(gone), checks.emplace_back(check), gauges);
  }
  if (const auto problem = ProblemOfNode(inventory, checks)) AddNodeProblem(node, *problem, gauges);
}

void AddHealth(const v1::Health& health, Gauges& gauges) {
  const LabelList node = {{"simulated", health.simulated() ? "true" : "false"}};
  for (const v1::Fitness fitness : {v1::FITNESS_FIT, v1::FITNESS_UNFIT, v1::FITNESS_UNKNOWN}) {
    gauges.Add("health_state", "1 for what 'gpuferry health' says, and 0 for the others.",
               With(node, {{"state", NameOf(fitness)}}), fitness == health.fitness());
  }
  gauges.Add("health_info", "The line that 'gpuferry health' prints, and its cause.",
             With(node, {{"state", NameOf(health.fitness())},
                         {"cause", health.has_cause() ? NameOf(health.cause()) : ""},
                         {"summary", health.summary()}}),
             1);
}

}  // namespace

std::string Metrics::Page(const DeviceInventory& devices) const {
  Gauges gauges;
  gauges.Add("accepting_connections", "Whether a new gRPC connection would be accepted.", {},
             is_accepting_());
  const v1::HistoryState now = store_.status().state();
  for (int state = v1::HISTORY_STATE_OK; state <= v1::HistoryState_MAX; ++state) {
    gauges.Add("history_state", "1 for the state that the history is in, and 0 for the others.",
               {{"state", NameOf(static_cast<v1::HistoryState>(state))}}, state == now);
  }
  if (const absl::StatusOr<worker::v1::Inventory> inventory = devices.Get(); inventory.ok()) {
    AddHost(*inventory, gauges);
    AddGpus(*inventory, store_, gauges);
    AddHealth(CurrentHealth(*inventory, health_, store_), gauges);
  }
  const prometheus::TextSerializer text;
  return text.Serialize(registry_.Collect()) + text.Serialize(gauges.families);
}

}  // namespace gpuferry
