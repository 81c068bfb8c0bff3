// Which record is which GPU's, and which GPUs are missing or have been replaced.
#include <algorithm>

#include "lib/analysis/health/health.h"
#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"

namespace gpuferry::health {
namespace {

using enum stored::v1::Presence;

bool IsAnonymous(const v1::Device& gpu) { return gpu.uuid().empty() && gpu.pci_bus_id().empty(); }

bool IsOf(const GpuRecord& record, const v1::Device& gpu) {
  const v1::Device& known = record.device();
  if (!gpu.uuid().empty()) return known.uuid() == gpu.uuid();
  if (record.presence() == PRESENCE_GONE) return false;
  return IsAnonymous(gpu) ? IsAnonymous(known) && known.index() == gpu.index()
                          : known.pci_bus_id() == gpu.pci_bus_id();
}

// As when a disk moves to another type of instance.
bool IsAnotherMachine(const v1::Environment& host, const Records& records) {
  return !std::ranges::all_of(host.devices(), IsLost) &&
         std::ranges::none_of(host.devices(), [&](const v1::Device& gpu) {
           return std::ranges::any_of(records, [&](const GpuRecord& record) {
             return IsExpected(record) &&
                    (record.device().uuid() == gpu.uuid() || record.device().name() == gpu.name());
           });
         });
}

// The expected GPUs that the host does not list. Those whose slot is empty come first, since a card
// in a slot that another has now was probably replaced.
std::vector<v1::Device> Unlisted(const v1::Environment& host, const Records& records) {
  const std::vector<const v1::Device*> listed = AllDevices(host);
  std::vector<v1::Device> unlisted;
  for (const GpuRecord& record : records) {
    const auto is_it = [&](const v1::Device* gpu) { return Find(records, *gpu) == &record; };
    if (IsExpected(record) && std::ranges::none_of(listed, is_it))
      unlisted.push_back(record.device());
  }
  std::ranges::stable_partition(unlisted, [&](const v1::Device& gpu) {
    return std::ranges::count(listed, gpu.pci_bus_id(), &v1::Device::pci_bus_id) == 0;
  });
  return unlisted;
}

void CopyIdentity(const v1::Device& from, v1::Device& to) {
  if (from.has_pci_bus_id()) to.set_pci_bus_id(from.pci_bus_id());
  if (to.name().empty() || !from.uuid().empty()) to.set_name(from.name());
  if (!from.uuid().empty()) to.set_uuid(from.uuid());
  if (from.has_serial()) to.set_serial(from.serial());
}

stored::v1::Presence PresenceOf(const v1::Device& gpu) {
  if (IsLost(gpu)) return PRESENCE_MISSING;
  if (IsExcluded(gpu)) return PRESENCE_EXCLUDED;
  return gpu.has_problem() ? PRESENCE_UNUSABLE : PRESENCE_USABLE;
}

void MarkMissing(uint32_t present, const std::string& expected, v1::Device& gpu) {
  SetProblem(
      Failure(v1::ERROR_REASON_GPU_LOST,
              fmt::format("the host has {}, and {}", Counted(present, "GPU"), expected),
              "Look for Xid errors in dmesg; a power cycle may bring it back. If it was taken "
              "out on purpose, run 'gpuferry health --clear', and mind --expect-gpus."),
      gpu);
}

// The driver renumbers the GPUs that are left, so the old number may be another's now.
void AddMissing(v1::Device gpu, const std::string& expected, v1::Environment& host) {
  while (std::ranges::count(AllDevices(host), gpu.index(), &v1::Device::index) > 0)
    gpu.set_index(gpu.index() + 1);
  if (gpu.name().empty()) gpu.set_name("unknown");
  MarkMissing(host.gpu_count(), expected, *host.add_other_devices() = gpu);
}

}  // namespace

bool IsExpected(const GpuRecord& record) {
  return record.presence() < PRESENCE_ACCEPTED && !IsAnonymous(record.device());
}

bool ReachesGpus(const v1::Environment& host) {
  // The simulated driver has no version.
  const bool answered = host.has_gpu_count() && (host.has_driver_version() ||
                                                 host.has_simulation() || host.gpu_count() > 0);
  return !host.driver_hung() && std::ranges::any_of(AllDevices(host), [&](const v1::Device* gpu) {
    return IsLost(*gpu) ? answered : !IsHidden(*gpu);
  });
}

const GpuRecord* Find(const Records& records, const v1::Device& gpu) {
  const auto found =
      std::ranges::find_if(records, [&](const GpuRecord& record) { return IsOf(record, gpu); });
  return found == records.end() ? nullptr : &*found;
}

GpuRecord& FindOrAdd(Records& records, const v1::Device& gpu) {
  const auto found =
      std::ranges::find_if(records, [&](const GpuRecord& record) { return IsOf(record, gpu); });
  if (found != records.end()) return *found;
  GpuRecord& record = records.emplace_back();
  record.mutable_device()->set_index(gpu.index());
  CopyIdentity(gpu, *record.mutable_device());
  record.set_presence(PresenceOf(gpu));
  record.mutable_health()->set_fitness(v1::FITNESS_UNKNOWN);
  return record;
}

v1::Environment WithMissingGpus(v1::Environment host, const Records& records,
                                uint32_t expect_gpus) {
  if (!ReachesGpus(host) || !host.has_gpu_count()) return host;
  std::vector<v1::Device> unlisted;
  if (!IsAnotherMachine(host, records)) unlisted = Unlisted(host, records);
  const size_t known = std::ranges::count_if(records, IsExpected);
  for (const v1::Device& gpu : unlisted) {
    // The driver cannot identify a lost card, but its record can.
    const auto lost = std::ranges::find_if(*host.mutable_devices(), [](const v1::Device& each) {
      return IsLost(each) && IsAnonymous(each);
    });
    if (lost != host.mutable_devices()->end()) {
      CopyIdentity(gpu, *lost);
    } else if (AllDevices(host).size() < known) {
      AddMissing(gpu, fmt::format("it used to have {}", known), host);
    }
  }
  const std::string asked = fmt::format("--expect-gpus is {}", expect_gpus);
  const auto doubtful =
      static_cast<uint32_t>(std::ranges::count_if(host.other_devices(), &v1::Device::maybe_dead));
  size_t counted = AllDevices(host).size() - doubtful;
  for (v1::Device& gpu : *host.mutable_other_devices()) {
    if (gpu.maybe_dead() && counted++ < expect_gpus)
      MarkMissing(host.gpu_count() - doubtful, asked, gpu);
  }
  while (AllDevices(host).size() < expect_gpus) AddMissing({}, asked, host);
  for (auto* list : {host.mutable_devices(), host.mutable_other_devices()}) {
    for (v1::Device& gpu : *list) {
      const GpuRecord* record = IsLost(gpu) ? Find(records, gpu) : nullptr;
      if (record != nullptr) CopyIdentity(record->device(), gpu);
    }
  }
  return host;
}

void TakeRollCall(const v1::Environment& host, const google::protobuf::Timestamp& now,
                  Records& records) {
  if (!ReachesGpus(host)) return;
  std::set<const GpuRecord*> called;
  // So that adding a record moves none.
  records.reserve(records.size() + AllDevices(host).size());
  for (const v1::Device* gpu : AllDevices(host)) {
    GpuRecord& record = FindOrAdd(records, *gpu);
    called.insert(&record);
    record.mutable_device()->set_index(gpu->index());
    CopyIdentity(*gpu, *record.mutable_device());
    record.set_presence(PresenceOf(*gpu));
    if (IsLost(*gpu) && record.health().cause() != v1::CAUSE_GPU_MISSING)
      record = Advance(std::move(record), {Evidence::kDoubt, v1::CAUSE_GPU_MISSING, now});
  }
  for (GpuRecord& record : records) {
    if (called.contains(&record) || record.presence() == PRESENCE_ACCEPTED) continue;
    record = Advance(std::move(record), {Evidence::kLoss});
    record.set_presence(PRESENCE_GONE);
  }
  // A card that moved wrong data is still unfit if it comes back.
  std::erase_if(records, [](const GpuRecord& record) {
    return record.presence() == PRESENCE_GONE && !record.health().has_cleared() &&
           record.health().cause() != v1::CAUSE_WRONG_DATA;
  });
}

}  // namespace gpuferry::health
