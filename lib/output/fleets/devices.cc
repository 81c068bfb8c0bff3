#include "lib/analysis/fleet/devices.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/links.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/node_table.h"

namespace gpuferry::output {
namespace {

using DeviceRow = v1::FleetDeviceRow;

constexpr int kOdd = -1;
constexpr std::array kDeviceStates = std::to_array<NodeTable::State>({
    {v1::DEVICE_STATE_LOST, "lost GPU", Colour::kRed},
    {v1::DEVICE_STATE_UNUSABLE, "unusable GPU"},
    {v1::DEVICE_STATE_FAILED, "error"},
    {kOdd, "unlike the rest"},
    {v1::DEVICE_STATE_UNREACHABLE, "no answer"},
    {v1::DEVICE_STATE_HIDDEN, "hidden GPU", Colour::kPlain, /*detail=*/true},
});

void AddDevices(const std::vector<DeviceRow>& host, NodeTable& table) {
  for (const DeviceRow& row : host) {
    table.Add(row.state(), row, row.has_message() ? row.message() : "the driver does not list it");
    for (const std::string& oddity : row.oddities()) {
      table.Add(kOdd, row, oddity, std::ranges::all_of(host, [&](const DeviceRow& other) {
                  return !other.has_gpu() || std::ranges::count(other.oddities(), oddity) > 0;
                }));
    }
  }
}

std::string CountGpus(const v1::FleetDevices& fleet, size_t nodes) {
  size_t listed = 0;
  size_t gpus = 0;
  std::set<std::string> models;
  for (const v1::HostKind& kind : fleet.kinds()) {
    listed += kind.hosts();
    gpus += size_t{kind.hosts()} * kind.gpus();
    models.insert(kind.gpu_name());
  }
  if (listed == 0) return fmt::format("None of {} listed a GPU.", Counted(nodes, "node"));
  return fmt::format("{}{} {} {} GPU{}, of {}.",
                     listed < nodes ? fmt::format("{} of ", listed) : "", Counted(nodes, "node"),
                     listed == 1 ? "has" : "have", FormatCount(gpus), gpus == 1 ? "" : "s",
                     Counted(models.size(), "model"));
}

bool HasUnseenLink(const std::vector<DeviceRow>& host) {
  return std::ranges::any_of(host, [](const DeviceRow& row) {
    return row.state() == v1::DEVICE_STATE_OK && row.has_narrowest_link() &&
           !row.device().has_link();
  });
}

Grid KindsGrid(const std::string& title, const Column& first) {
  return {
      title, {first, {"GPUs each", Align::kRight}, {"model"}, {"driver"}, {"narrowest link"}}, {}};
}

void AddKind(const std::string& first, const v1::HostKind& kind, Grid& grid) {
  const auto known = [](const std::string& text) { return text.empty() ? "unknown" : text; };
  grid.rows.push_back({first, std::to_string(kind.gpus()), known(kind.gpu_name()),
                       known(kind.driver_version()), known(DescribeLink(kind.narrowest_link()))});
}

// The rarest kinds are the ones to leave out, whatever their model.
Section Kinds(const v1::FleetDevices& fleet, const LayoutLimits& limits) {
  constexpr size_t kMostKinds = 15;
  std::vector<int> order(fleet.kinds_size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) { return fleet.kinds(i).hosts(); });
  order.resize(std::min(order.size(), limits.Most(kMostKinds)));
  std::ranges::sort(order);
  Section section{.table = KindsGrid("", {"nodes", Align::kRight})};
  for (const int i : order)
    AddKind(std::to_string(fleet.kinds(i).hosts()), fleet.kinds(i), section.table);
  if (const size_t more = fleet.kinds_size() - order.size())
    section.notes.emplace_back("--details lists " + Counted(more, "rarer kind") + ".");
  return section;
}

}  // namespace

Document DocumentOf(const v1::FleetDevices& fleet, const LayoutLimits& limits) {
  const std::vector<std::vector<DeviceRow>> hosts = RowsByHost(fleet.rows());
  NodeTable table(kDeviceStates);
  Grid every_node = KindsGrid("Every node", {"node"});
  for (const std::vector<DeviceRow>& host : hosts) {
    AddDevices(host, table);
    if (limits.details && host[0].has_gpu())
      AddKind(NodeInWords(host[0].host(), host[0].host_name()), fleet::KindOfHost(host),
              every_node);
  }
  Section kinds = Kinds(fleet, limits);
  if (const auto unseen = std::ranges::count_if(hosts, HasUnseenLink)) {
    kinds.notes.emplace_back(
        fmt::format("On {}, a link has not been under load and is shown at its best. 'fleet "
                    "check' finds one that has trained down.",
                    Counted(unseen, "node")));
  }
  const std::string trouble = table.CountsInWords();
  return {std::ranges::any_of(fleet.rows(), &DeviceRow::simulated),
          {Cell(CountGpus(fleet, hosts.size()), Colour::kBold),
           trouble.empty() ? Cell("No GPU is lost, and no node stands out.")
                           : Cell("Look at: " + trouble + ".", Colour::kYellow)},
          {kinds, table.AsSection(limits), {.table = every_node}}};
}

}  // namespace gpuferry::output
