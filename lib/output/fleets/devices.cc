#include "lib/output/fleets/devices.h"

#include <algorithm>

#include "lib/analysis/fleet/devices.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/links.h"
#include "lib/output/fleets/host_notes.h"
#include "lib/output/runs/run_text.h"

namespace gpuferry::output {
namespace {

using DeviceRow = v1::FleetDeviceRow;

constexpr int kMostKinds = 15;

struct DeviceNotes {
  HostNotes lost{"Lost GPUs"};
  HostNotes unusable{"Cannot be used"};
  HostNotes odd{"Unlike the others of their model"};
  HostNotes hidden{"Hidden from the daemon"};
  HostNotes silent{"No answer"};

  void Add(const std::vector<DeviceRow>& host) {
    for (const DeviceRow& row : host) {
      if (row.state() == v1::DEVICE_STATE_LOST) lost.Add(row, row.message());
      if (row.state() == v1::DEVICE_STATE_UNUSABLE || row.state() == v1::DEVICE_STATE_FAILED)
        unusable.Add(row, row.message());
      if (row.state() == v1::DEVICE_STATE_HIDDEN)
        hidden.Add(row, row.has_message() ? row.message() : "the driver does not list it");
      if (row.state() == v1::DEVICE_STATE_UNREACHABLE) silent.Add(row, row.message());
      for (const std::string& oddity : row.oddities()) {
        const bool whole_node = std::ranges::all_of(host, [&](const DeviceRow& other) {
          return !other.has_gpu() || std::ranges::count(other.oddities(), oddity) > 0;
        });
        odd.Add(NodeName(row), whole_node ? std::nullopt : std::optional(row.gpu()), oddity);
      }
    }
  }
};

std::vector<Cell> DeviceAnswer(const v1::FleetDevices& fleet, size_t nodes,
                               const DeviceNotes& notes) {
  size_t listed = 0;
  size_t gpus = 0;
  std::set<std::string> models;
  for (const v1::HostKind& kind : fleet.kinds()) {
    listed += kind.hosts();
    gpus += size_t{kind.hosts()} * kind.gpus();
    models.insert(kind.gpu_name());
  }
  std::string first = fmt::format("None of {} listed a GPU.", Counted(nodes, "node"));
  if (listed > 0) {
    first =
        fmt::format("{}{} {} {} GPU{}, of {}.", listed < nodes ? fmt::format("{} of ", listed) : "",
                    Counted(nodes, "node"), listed == 1 ? "has" : "have", FormatCount(gpus),
                    gpus == 1 ? "" : "s", Counted(models.size(), "model"));
  }
  std::vector<std::string> trouble;
  for (const auto& [list, what] : {std::pair(&notes.lost, "with a lost GPU"),
                                   {&notes.unusable, "with an unusable GPU"},
                                   {&notes.odd, "unlike the rest"},
                                   {&notes.silent, "with no answer"}}) {
    if (list->nodes() > 0) {
      trouble.push_back(fmt::format(
          "{} {}", trouble.empty() ? Counted(list->nodes(), "node") : std::to_string(list->nodes()),
          what));
    }
  }
  return {Cell(first, Colour::kBold),
          trouble.empty() ? Cell("No GPU is lost, and no node stands out.")
                          : Cell("Look at " + ListInWords(trouble) + ".", Colour::kYellow)};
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

std::string Kinds(const v1::FleetDevices& fleet, const Terminal& terminal, bool details) {
  if (fleet.kinds().empty()) return "";
  // The rarest kinds are the ones to leave out, whatever their model.
  std::multiset<uint32_t, std::greater<>> sizes;
  for (const v1::HostKind& kind : fleet.kinds()) sizes.insert(kind.hosts());
  const uint32_t fewest =
      details || fleet.kinds_size() <= kMostKinds ? 0 : *std::next(sizes.begin(), kMostKinds - 1);
  auto ties = kMostKinds - std::distance(sizes.begin(), sizes.lower_bound(fewest));
  Grid grid = KindsGrid("", {"nodes", Align::kRight});
  for (const v1::HostKind& kind : fleet.kinds()) {
    if (kind.hosts() > fewest || (kind.hosts() == fewest && ties-- > 0))
      AddKind(std::to_string(kind.hosts()), kind, grid);
  }
  const size_t more = sizes.size() - grid.rows.size();
  return "\n" + RenderGrid(grid, terminal) +
         (more == 0 ? ""
                    : terminal.Wrap("  ", "--details lists " + Counted(more, "rarer kind") + "."));
}

}  // namespace

std::string RenderFleetDevices(const v1::FleetDevices& fleet, const Terminal& terminal,
                               bool details) {
  const std::vector<std::vector<DeviceRow>> hosts = RowsByHost(fleet.rows());
  DeviceNotes notes;
  Grid every_node = KindsGrid("Every node", {"node"});
  for (const std::vector<DeviceRow>& host : hosts) {
    notes.Add(host);
    if (details && host.front().has_gpu())
      AddKind(NodeName(host.front()), fleet::KindOfHost(host), every_node);
  }
  std::string text =
      RenderAnswer(DeviceAnswer(fleet, hosts.size(), notes),
                   std::ranges::any_of(fleet.rows(), &DeviceRow::simulated), terminal) +
      Kinds(fleet, terminal, details);
  if (const auto unseen = std::ranges::count_if(hosts, HasUnseenLink)) {
    text += terminal.Wrap(
        "  - ",
        fmt::format("On {}, a link has not been under load and is shown at its best. 'fleet "
                    "check' finds one that has trained down.",
                    Counted(unseen, "node")));
  }
  for (const HostNotes* list : {&notes.lost, &notes.unusable, &notes.odd, &notes.silent})
    text += list->Render(terminal, details);
  if (details) text += notes.hidden.Render(terminal, details);
  if (!every_node.rows.empty()) text += "\n" + RenderGrid(every_node, terminal);
  return text;
}

}  // namespace gpuferry::output
