#include "lib/analysis/fleet/devices.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <set>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/links.h"

namespace gpuferry::fleet {
namespace {

using DeviceRow = v1::FleetDeviceRow;

void KeepNarrower(const v1::Link& link, v1::Link& narrowest) {
  const std::optional<double> raw = RawBytesPerSecond(link);
  if (raw && *raw < RawBytesPerSecond(narrowest).value_or(*raw + 1)) narrowest = link;
}

// A host that has run nothing yet has no readings under load, and must not look odd for that.
v1::Link NarrowestKnownLink(const v1::Device& device) {
  v1::Link narrowest = device.has_link() ? device.link() : device.max_link();
  for (const v1::Hop& hop : device.path())
    KeepNarrower(hop.has_link() ? hop.link() : hop.max_link(), narrowest);
  return narrowest;
}

v1::DeviceState StateOf(const v1::Device& device, bool listed) {
  if (IsLost(device)) return v1::DEVICE_STATE_LOST;
  if (!listed || IsHidden(device)) return v1::DEVICE_STATE_HIDDEN;
  return ProblemOf(device).ok() ? v1::DEVICE_STATE_OK : v1::DEVICE_STATE_UNUSABLE;
}

// How often each value occurs.
template <typename Value>
class Tally {
 public:
  void Add(const Value& value) {
    ++total_;
    const size_t count = ++counts_[value];
    if (total_ == 1 || std::tuple(count, value) > std::tuple(CountOf(usual_), usual_))
      usual_ = value;
  }

  // The most common; of several, the greatest.
  const Value& usual() const { return usual_; }
  size_t CountOf(const Value& value) const { return counts_.at(value); }
  // A larger minority is a kind of its own, such as another size of instance.
  bool IsRare(const Value& value) const {
    return CountOf(value) < CountOf(usual_) && CountOf(value) <= std::max<size_t>(1, total_ / 10);
  }

 private:
  std::map<Value, size_t> counts_;
  size_t total_ = 0;
  Value usual_{};
};

// The generation and the lanes.
using LinkKey = std::pair<uint32_t, uint32_t>;

LinkKey KeyOf(const v1::Link& link) { return {link.generation(), link.width()}; }

// The hosts of one model.
class Peers {
 public:
  void Add(const v1::HostKind& kind, const std::vector<DeviceRow>& rows) {
    ++hosts_;
    counts_.Add(kind.gpus());
    drivers_.Add(kind.driver_version());
    for (const DeviceRow& row : rows) {
      if (row.has_narrowest_link()) links_.Add(KeyOf(row.narrowest_link()));
    }
  }

  size_t hosts() const { return hosts_; }

  void AddOddities(const v1::HostKind& kind, DeviceRow& row) const {
    if (kind.gpu_name().find(" + ") != std::string::npos) row.add_oddities("mixed GPU models");
    if (counts_.IsRare(kind.gpus())) {
      row.add_oddities(
          fmt::format("{}, where most have {}", Counted(kind.gpus(), "GPU"), counts_.usual()));
    }
    if (drivers_.IsRare(kind.driver_version())) {
      const auto known = [](const std::string& text) { return text.empty() ? "unknown" : text; };
      row.add_oddities(fmt::format("driver {}, where most have {}", known(kind.driver_version()),
                                   known(drivers_.usual())));
    }
    if (!row.has_narrowest_link()) return;
    v1::Link usual;
    usual.set_generation(links_.usual().first);
    usual.set_width(links_.usual().second);
    if (RawBytesPerSecond(row.narrowest_link()) < RawBytesPerSecond(usual)) {
      row.add_oddities(fmt::format("{}, where others have {}", DescribeLink(row.narrowest_link()),
                                   DescribeLink(usual)));
    }
  }

 private:
  size_t hosts_ = 0;
  Tally<uint32_t> counts_;
  Tally<std::string> drivers_;
  Tally<LinkKey> links_;
};

}  // namespace

std::vector<DeviceRow> DeviceRowsOf(const v1::Environment& host) {
  std::vector<DeviceRow> rows;
  for (const v1::Device* device : AllDevices(host)) {
    const bool listed = std::ssize(rows) < host.devices_size();
    DeviceRow& row = rows.emplace_back();
    row.set_state(StateOf(*device, listed));
    row.set_gpu(device->index());
    // That is the daemon's name for a GPU that it cannot ask, and is no model.
    if (!device->name().empty() && device->name() != "unknown") row.set_gpu_name(device->name());
    if (!device->uuid().empty()) row.set_gpu_uuid(device->uuid());
    if (host.has_driver_version()) row.set_driver_version(host.driver_version());
    if (const v1::Link link = NarrowestKnownLink(*device);
        RawBytesPerSecond(link) && !IsLost(*device))
      *row.mutable_narrowest_link() = link;
    if (const absl::Status problem = ProblemOf(*device); !problem.ok())
      row.set_message(MessageOf(problem));
    if (device->has_problem_detail()) row.set_reason(device->problem_detail().reason());
    if (device->problem_detail().has_fault()) row.set_fault(device->problem_detail().fault());
    *row.mutable_device() = *device;
    *row.mutable_labels() = host.labels();
  }
  return rows;
}

v1::HostKind KindOfHost(const std::vector<DeviceRow>& rows) {
  v1::HostKind kind;
  std::set<std::string> names;
  for (const DeviceRow& row : rows) {
    if (!row.has_gpu()) continue;
    kind.set_gpus(kind.gpus() + 1);
    if (row.has_gpu_name()) names.insert(row.gpu_name());
    if (row.has_driver_version()) kind.set_driver_version(row.driver_version());
    if (row.has_narrowest_link())
      KeepNarrower(row.narrowest_link(), *kind.mutable_narrowest_link());
  }
  kind.set_hosts(1);
  kind.set_gpu_name(absl::StrJoin(names, " + "));
  return kind;
}

v1::FleetDevices SumUpDevices(std::vector<std::vector<DeviceRow>> hosts) {
  std::vector<v1::HostKind> kind_of;
  std::map<std::string, Peers> models;
  std::map<std::tuple<std::string, uint32_t, std::string, LinkKey>, v1::HostKind> kinds;
  for (const std::vector<DeviceRow>& rows : hosts) {
    const v1::HostKind& kind = kind_of.emplace_back(KindOfHost(rows));
    if (kind.gpus() == 0) continue;
    models[kind.gpu_name()].Add(kind, rows);
    const auto [place, added] = kinds.try_emplace(
        {kind.gpu_name(), kind.gpus(), kind.driver_version(), KeyOf(kind.narrowest_link())}, kind);
    if (!added) place->second.set_hosts(place->second.hosts() + 1);
  }
  v1::FleetDevices fleet;
  for (size_t i = 0; i < hosts.size(); ++i) {
    for (DeviceRow& row : hosts[i]) {
      if (row.has_gpu()) models.at(kind_of[i].gpu_name()).AddOddities(kind_of[i], row);
      *fleet.add_rows() = std::move(row);
    }
  }
  for (const auto& [key, kind] : kinds) *fleet.add_kinds() = kind;
  const auto weight = [&](const v1::HostKind* kind) {
    return std::tuple(models.at(kind->gpu_name()).hosts(), kind->gpu_name(), kind->hosts());
  };
  std::stable_sort(fleet.mutable_kinds()->pointer_begin(), fleet.mutable_kinds()->pointer_end(),
                   [&](const auto* a, const auto* b) { return weight(a) > weight(b); });
  return fleet;
}

}  // namespace gpuferry::fleet
