// The part of Metrics that makes the page. Its series are made afresh for each scrape, so none
// goes stale, and an unknown value has none.
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/gpu_list.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "server/daemon/metrics/metrics.h"

namespace gpuferry {
namespace {

using LabelList = std::vector<prometheus::ClientMetric::Label>;

LabelList With(LabelList labels, const LabelList& more) {
  labels.insert(labels.end(), more.begin(), more.end());
  return labels;
}

struct Series {
  // A name that ends in _total is a counter's.
  void Add(const std::string& suffix, const std::string& help, LabelList labels, double value) {
    if (!std::isfinite(value)) return;
    const std::string name = "gpuferry_" + suffix;
    auto family = std::ranges::find(families, name, &prometheus::MetricFamily::name);
    const auto type =
        name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    if (family == families.end()) family = families.insert(family, {name, help, type, {}});
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    for (prometheus::ClientMetric::Label& label : metric.label)
      label.value = PrintableLines(label.value);
    metric.gauge.value = metric.counter.value = value;
  }

  std::vector<prometheus::MetricFamily> families;
};

void AddHost(const worker::v1::Inventory& inventory, Series& series) {
  const v1::Environment& host = inventory.environment();
  series.Add("build_info", "The daemon's version, and the CUDA that it was built with.",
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
  series.Add("host_info", "The host, with each of its labels as label_KEY.", labels, 1);
  series.Add("simulated", "Whether this daemon's figures come from the simulator.", {},
             host.has_simulation());
  const auto usable = std::ranges::count_if(
      host.devices(), [](const v1::Device& device) { return !device.has_problem(); });
  series.Add("devices", "GPUs that can be measured.", {},
             inventory.has_problem() ? 0 : static_cast<double>(usable));
}

void AddLink(const LabelList& gpu, const std::string& state, const v1::Link& link, Series& series) {
  const LabelList labels = With(gpu, {{"state", state}});
  if (link.has_generation())
    series.Add("link_generation",
               "The PCIe generation: the best possible (max), under the last check's load "
               "(loaded), or at the last look (present).",
               labels, link.generation());
  if (link.has_width())
    series.Add("link_lanes", "The PCIe width, by the same states as gpuferry_link_generation.",
               labels, link.width());
}

void AddDevice(const LabelList& gpu, const v1::Device& device, Series& series) {
  series.Add("device_info", "A GPU of this host.",
             With(gpu, {{"name", device.name()}, {"pci_bus_id", device.pci_bus_id()}}), 1);
  if (device.occupancy() != v1::OCCUPANCY_UNKNOWN)
    series.Add("device_busy", "Whether another process was using the GPU at the last look.", gpu,
               device.has_used_by());
  series.Add("device_scheduled",
             "0 if schedules check the GPU seldom or never, as in exclusive-process mode.", gpu,
             !device.exclusive_process() && !IsExcluded(device));
  AddLink(gpu, "max", device.max_link(), series);
  AddLink(gpu, "present", device.present_link(), series);
  if (device.has_present_link())
    series.Add("device_throttled",
               "Whether the GPU was slowing itself for heat or power faults at the last look.", gpu,
               !device.throttling().empty());
  if (device.has_pcie_replays())
    series.Add("pcie_replays", "PCIe packets sent again since the driver was loaded.", gpu,
               static_cast<double>(device.pcie_replays()));
}

void AddCheck(const LabelList& gpu, const v1::CheckRecord& check, Series& series) {
  const v1::Device& device = check.environment().devices(0);
  const v1::Link& narrowest = NarrowestLink(device);
  AddLink(gpu, "loaded", device.link(), series);
  if (!IsSameLink(narrowest, device.link())) AddLink(gpu, "path", narrowest, series);
  series.Add("check_verdict", "The last standard check: 0 pass, 1 warn, 2 fail.", gpu,
             check.verdict() == v1::VERDICT_PASS   ? 0
             : check.verdict() == v1::VERDICT_WARN ? 1
                                                   : 2);
  if (check.has_likely_cause())
    series.Add("check_cause_info", "The likely cause of the last check's warning or failure.",
               With(gpu, {{"cause", NameOf(check.likely_cause())}}), 1);
  series.Add("check_timestamp_seconds", "When the last standard check ended.", gpu,
             static_cast<double>(check.time().seconds()));
  if (check.has_latency_seconds())
    series.Add("check_latency_seconds",
               "One 4 KiB pinned copy to the GPU, waited for, in the last check.", gpu,
               check.latency_seconds());
  if (check.has_overlap_efficiency())
    series.Add("overlap_efficiency_ratio",
               "The ideal pipeline's time over the measured one's, in the last check.", gpu,
               check.overlap_efficiency());
  const std::optional<double> raw = RawBytesPerSecond(narrowest);
  if (!raw || !IsEvidence(check)) return;
  const std::string help =
      "Pinned bandwidth in the last check, as a share of what the link can carry.";
  series.Add("link_share_ratio", help, With(gpu, {{"direction", "h2d"}}),
             check.h2d_bytes_per_second() / *raw);
  series.Add("link_share_ratio", help, With(gpu, {{"direction", "d2h"}}),
             check.d2h_bytes_per_second() / *raw);
}

void AddTransfer(LabelList labels, const LatestValue& latest, Series& series) {
  const v1::Measurement& m = latest.measurement;
  for (const char* field : {"direction", "duplex", "memory", "engine", "call", "clock"})
    labels.push_back({field, FieldText(m, field)});
  std::string size = FormatBytes(m.bytes());
  std::erase(size, ' ');
  labels.push_back({"size", size});
  labels.push_back({"source", latest.standard ? "check" : "experiment"});
  series.Add("transfer_bytes_per_second", "The latest bandwidth of one kind of copy.",
             std::move(labels), m.bytes_per_second());
}

// PromQL cannot join words, so the daemon sums its GPUs up for a list of nodes.
void AddNodeProblem(const LabelList& node, const v1::Health& health, const health::Problem& problem,
                    Series& series) {
  const v1::GpuHealth worst = problem.worst.value_or(v1::GpuHealth());
  const bool failed = worst.fitness() == v1::FITNESS_UNFIT || worst.suspect();
  const v1::Verdict verdict = failed ? v1::VERDICT_FAIL : worst.verdict();
  std::set<uint32_t> gpus = problem.gpus;
  std::map<int, std::string_view> other_causes;
  for (const v1::GpuHealth& gpu : health.gpus()) {
    if (!gpu.needs_action() || gpu.cause() == worst.cause()) continue;
    gpus.insert(gpu.index());
    other_causes[SeverityRank(gpu.cause())] = SummaryOf(gpu.cause()).words;
  }
  std::string words = problem.words;
  for (const auto& [rank, cause] : other_causes) words += fmt::format("; {}", cause);
  series.Add("node_problem_info",
             "Why the host needs action or could not be judged, and what to do.",
             With(node, {{"needs_action", worst.needs_action() ? "true" : "false"},
                         {"verdict", verdict > v1::VERDICT_PASS ? NameOf(verdict) : ""},
                         {"cause", worst.has_cause() ? NameOf(worst.cause()) : ""},
                         {"gpus", GpuRanges(gpus)},
                         {"problem", words},
                         {"remedy", std::string(problem.remedy)}}),
             1);
  if (!worst.needs_action()) return;
  const auto [state, severity] = Urgency(worst);
  series.Add("node_problem_rank", "For sorting the hosts that need action: lower is worse.", node,
             100 * state + severity);
  series.Add("node_bad_since_timestamp_seconds", "Since when the host has needed action.", node,
             static_cast<double>(health.bad_since_time().seconds()));
}

void AddGpus(const LabelList& node, const v1::Environment& host, Store& store, Series& series) {
  const auto labels_of = [&](const v1::Device& device) {
    return With({{"gpu", std::to_string(device.index())}, {"UUID", device.uuid()}}, node);
  };
  for (const v1::Device& device : host.devices()) {
    const LabelList gpu = labels_of(device);
    AddDevice(gpu, device, series);
    for (const LatestValue& latest :
         store.Latest(device.uuid()).value_or(std::vector<LatestValue>()))
      AddTransfer(gpu, latest, series);
  }
  const std::shared_ptr<const health::Records> records = store.Health(host.has_simulation());
  for (const health::GpuRecord& record : *records) {
    if (record.has_last_check() && record.presence() < stored::v1::PRESENCE_ACCEPTED &&
        record.presence() != stored::v1::PRESENCE_EXCLUDED)
      AddCheck(labels_of(record.device()), record.last_check(), series);
  }
}

void AddTraffic(const LabelList& node, const v1::GpuTraffic& traffic, Series& series) {
  const LabelList gpu =
      With({{"gpu", std::to_string(traffic.gpu())}, {"UUID", traffic.uuid()}}, node);
  for (const auto& [direction, bytes, ceiling] :
       {std::tuple("h2d", traffic.h2d_total_bytes(), traffic.h2d_ceiling_bytes_per_second()),
        std::tuple("d2h", traffic.d2h_total_bytes(), traffic.d2h_ceiling_bytes_per_second())}) {
    const LabelList labels = With(gpu, {{"direction", direction}});
    if (traffic.has_sampled_seconds()) {
      series.Add("link_traffic_bytes_total",
                 "Bytes on the wire, with the packets' headers, in the time that was sampled.",
                 labels, bytes);
      series.Add("link_traffic_sampled_seconds_total",
                 "The time in which those bytes were counted. An idle GPU is not sampled.", labels,
                 traffic.sampled_seconds());
    }
    if (traffic.has_ceiling_basis()) {
      series.Add(
          "link_ceiling_bytes_per_second",
          "The most that the link carries on the wire: as in the last check, or its raw rate.",
          With(labels, {{"basis", NameOf(traffic.ceiling_basis())}}), ceiling);
    }
  }
}

void AddHealth(const LabelList& node, const v1::Health& health, Series& series) {
  for (const v1::Fitness fitness : {v1::FITNESS_FIT, v1::FITNESS_UNFIT, v1::FITNESS_UNKNOWN}) {
    series.Add("health_state", "1 for what 'gpuferry health' says, and 0 for the others.",
               With(node, {{"state", NameOf(fitness)}}), fitness == health.fitness());
  }
  series.Add("health_info", "The line that 'gpuferry health' prints, and its cause.",
             With(node, {{"state", NameOf(health.fitness())},
                         {"cause", health.has_cause() ? NameOf(health.cause()) : ""},
                         {"summary", health.summary()}}),
             1);
}

}  // namespace

std::string Metrics::Page(const DeviceInventory& devices, const NodeHealth& health,
                          const v1::Traffic& traffic) const {
  Series series;
  series.Add("accepting_connections", "Whether a new gRPC connection would be accepted.", {},
             is_accepting_());
  if (const std::optional<absl::Time> expiry = certificate_expiry_()) {
    series.Add("certificate_expiry_timestamp_seconds",
               "When the first of the daemon's certificates ends.", {},
               static_cast<double>(absl::ToUnixSeconds(*expiry)));
  }
  const v1::HistoryState now = store_.status().state();
  for (int state = v1::HISTORY_STATE_OK; state <= v1::HistoryState_MAX; ++state) {
    series.Add("history_state", "1 for the state that the history is in, and 0 for the others.",
               {{"state", NameOf(static_cast<v1::HistoryState>(state))}}, state == now);
  }
  const absl::StatusOr<worker::v1::Inventory> inventory = devices.Get();
  if (const absl::StatusOr<health::Node> node = health.Current(); inventory.ok() && node.ok()) {
    const LabelList labels = {{"simulated", devices.simulated() ? "true" : "false"}};
    AddHost(*inventory, series);
    AddGpus(labels, inventory->environment(), store_, series);
    for (const v1::GpuTraffic& gpu : traffic.gpus()) AddTraffic(labels, gpu, series);
    if (const std::optional<health::Problem>& problem = node->problem)
      AddNodeProblem(labels, node->health, *problem, series);
    AddHealth(labels, node->health, series);
  }
  const prometheus::TextSerializer text;
  return text.Serialize(registry_.Collect()) + text.Serialize(series.families);
}

}  // namespace gpuferry
