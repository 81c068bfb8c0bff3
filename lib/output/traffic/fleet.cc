#include <fmt/format.h>

#include <array>

#include "lib/base/text.h"
#include "lib/output/fleets/node_table.h"
#include "lib/output/traffic/documents.h"

namespace gpuferry::output {
namespace {

std::string StateInWords(v1::TrafficState state) {
  switch (state) {
    case v1::TRAFFIC_STATE_NARROW:
      return "narrow link";
    case v1::TRAFFIC_STATE_UPLINK_FULL:
      return "uplink full";
    case v1::TRAFFIC_STATE_FULL:
      return "link full";
    case v1::TRAFFIC_STATE_PAGEABLE_RATE:
      return "pageable rate";
    case v1::TRAFFIC_STATE_CEILING_UNKNOWN:
      return "ceiling unknown";
    case v1::TRAFFIC_STATE_NOT_FULL:
      return "not full";
    case v1::TRAFFIC_STATE_NO_COUNTERS:
      return "no counters";
    case v1::TRAFFIC_STATE_NO_ANSWER:
      return "no answer from NVML";
    case v1::TRAFFIC_STATE_IDLE:
      return "idle";
    default:
      return "out of reach";
  }
}

Cell FleetTrafficAnswer(const v1::FleetTraffic& fleet, size_t silent_nodes) {
  std::map<v1::TrafficState, size_t> counts;
  std::set<std::string> nodes;
  size_t gpus = 0;
  for (const v1::FleetTrafficRow& row : fleet.rows()) {
    if (!row.has_traffic()) continue;
    ++counts[row.traffic().state()];
    ++gpus;
    nodes.insert(row.host());
  }
  if (gpus == 0) return {"No node gave a reading.", Colour::kYellow};
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts)
    parts.push_back(fmt::format("{} ({})", StateInWords(state), count));
  std::string text = fmt::format("{} on {}: {}.", Counted(gpus, "GPU"),
                                 Counted(nodes.size(), "node"), ListInWords(parts));
  if (silent_nodes > 0) text += fmt::format(" {} gave no reading.", Counted(silent_nodes, "node"));
  return {text, Colour::kBold};
}

}  // namespace

Document DocumentOf(const v1::FleetTraffic& fleet, const LayoutLimits& limits) {
  constexpr size_t kMostLinks = 20;
  static constexpr std::array kStates = {NodeTable::State{0, "no reading"}};
  Section links{.table = {.columns = {{"node"},
                                      {"GPU"},
                                      {"to GPU", Align::kRight},
                                      {"back", Align::kRight},
                                      {"share", Align::kRight},
                                      {"state"},
                                      {"processes"}}}};
  NodeTable silent(kStates);
  size_t left_out = 0;
  for (const v1::FleetTrafficRow& row : fleet.rows()) {
    const std::string node = NodeInWords(row.host(), row.host_name());
    const v1::GpuTraffic& gpu = row.traffic();
    // A narrow link is a fault, however little it carries.
    const bool is_notable =
        gpu.state() == v1::TRAFFIC_STATE_NARROW ||
        (gpu.state() != v1::TRAFFIC_STATE_IDLE && links.table.rows.size() < kMostLinks);
    if (!row.has_traffic()) {
      silent.Add(0, node, std::nullopt, row.message());
    } else if (is_notable || limits.details) {
      links.table.rows.push_back({node, std::to_string(gpu.gpu()), RateCell(gpu, true),
                                  RateCell(gpu, false), ShareCell(gpu),
                                  Cell(StateInWords(gpu.state()), ColourOf(gpu.state())),
                                  ProcessesInWords(gpu)});
    } else {
      ++left_out;
    }
  }
  Document document{std::ranges::any_of(fleet.rows(), &v1::FleetTrafficRow::simulated),
                    {FleetTrafficAnswer(fleet, silent.NodesIn(0))},
                    {links, silent.AsSection(limits)}};
  if (!links.empty()) document.sections.push_back({.paragraphs = {{kWireNotice, Colour::kDim}}});
  if (left_out > 0) document.left_out = {Counted(left_out, "GPU")};
  return document;
}

}  // namespace gpuferry::output
