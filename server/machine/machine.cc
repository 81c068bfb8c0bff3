#include "server/machine/machine.h"

#include <set>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "server/machine/host/pci.h"
#include "server/machine/host/processes.h"

namespace gpuferry {
namespace {

constexpr double kUtilisationLagSeconds = 2.5;

std::optional<uint32_t> NodeOf(const v1::Device& device) {
  return device.has_numa_node() ? std::optional(device.numa_node()) : std::nullopt;
}

constexpr uint32_t kBusyPercent = 20;
// Any CUDA context takes more than this.
constexpr uint64_t kSmallestContextBytes = 32 * kMiB;
// What the driver itself may hold, beyond its reserve.
constexpr uint64_t kMostDriverBytes = 200 * kMiB;

// Process ids differ inside containers, so processes are counted, and `own_contexts` of them are
// taken to be gpuferry's.
OtherUse JudgeActivity(const GpuActivity& activity, uint32_t own_contexts) {
  uint32_t processes = 0;
  std::set<std::string> instances;
  for (const GpuProcess& process : activity.processes.value_or(std::vector<GpuProcess>())) {
    if (process.IsMpsServer()) continue;
    ++processes;
    if (!process.mig_instance.empty()) instances.insert(process.mig_instance);
  }
  if (processes > own_contexts) {
    return {
        v1::OCCUPANCY_BUSY,
        Counted(processes - own_contexts, "other process") +
            (instances.empty() ? "" : " on " + ListInWords({instances.begin(), instances.end()}))};
  }
  // Another container's processes may not be listed, but their load shows. So does that of ECC
  // scrubbing when the driver starts, which holds no memory.
  if (activity.utilisation_percent >= kBusyPercent &&
      activity.used_memory_bytes.value_or(kSmallestContextBytes) >= kSmallestContextBytes) {
    return {v1::OCCUPANCY_BUSY, fmt::format("other work, at {}% utilisation",
                                            activity.utilisation_percent.value_or(0))};
  }
  return {activity.processes ? v1::OCCUPANCY_FREE : v1::OCCUPANCY_UNKNOWN};
}

}  // namespace

Machine::Machine(MachineSources sources) : sources_(std::move(sources)) {
  PreferWholeGpus(sources_);
}

// One GPU's cache can hold what another allocated.
Machine::~Machine() {
  for (const auto& [uuid, gpu] : gpus_) gpu->buffer_cache().Clear();
}

worker::v1::Inventory Machine::Probe() {
  worker::v1::Inventory inventory = TakeInventory(sources_);
  for (v1::Device& device : *inventory.mutable_environment()->mutable_devices())
    ReadOtherUse(device).WriteTo(device);
  return inventory;
}

absl::StatusOr<bool> Machine::TryBeginRun(uint64_t ordinal) {
  RETURN_IF_ERROR(sources_.lock.status());
  if (!sources_.lock->TryLockForRun()) return false;
  if (sources_.on_run) sources_.on_run(ordinal);
  return true;
}

void Machine::EndRun() {
  FinishOpening();
  failed_to_open_.clear();
  RecordActivity();
  at_start_.clear();
  sources_.lock->UnlockAfterRun();
}

void Machine::RecordActivity() {
  for (const auto& [uuid, device] : at_start_) sources_.lock->RecordActivity(device.index());
}

uint32_t Machine::OwnContexts(const v1::Device& device) const {
  return sources_.lock->OtherContexts(device.index()) + (IsOpen(device) ? 1 : 0);
}

OtherUse Machine::ReadOtherUse(const v1::Device& device) {
  // Without the lock, another worker's context cannot be told from a job's.
  if (!sources_.lock.ok()) return {};
  RecordActivity();
  // NVML's utilisation lags, so soon after our own load on this GPU it says nothing about others.
  const bool with_load =
      !at_start_.contains(device.uuid()) &&
      sources_.lock->SecondsSinceActivity(device.index()) > kUtilisationLagSeconds;
  return JudgeUse(device, sources_.nvml->ReadActivity(device, with_load));
}

OtherUse Machine::JudgeUse(const v1::Device& device, const GpuActivity& activity) const {
  if (!sources_.lock.ok()) return {};
  const OtherUse use = JudgeActivity(activity, OwnContexts(device));
  return use.occupancy == v1::OCCUPANCY_FREE ? JudgeMemory(device, activity) : use;
}

OtherUse Machine::JudgeMemory(const v1::Device& device, const GpuActivity& activity) const {
  const std::optional<uint64_t> unlisted = activity.UnlistedBytes();
  if (SeesEveryProcess(*sources_.files))
    return {unlisted > kMostDriverBytes ? v1::OCCUPANCY_UNKNOWN : v1::OCCUPANCY_FREE};
  // Another container's job that is idle, or hidden by our own load, shows only by its memory.
  if (!unlisted) return {};
  if (*unlisted < kSmallestContextBytes) return {v1::OCCUPANCY_FREE};
  // Nothing would ever run on a GPU that was called busy for memory that is always there, or ours.
  const bool may_be_ours = with_unlisted_own_.contains(device.uuid()) ||
                           sources_.lock->OtherContexts(device.index()) > 0;
  if (*unlisted <= kMostDriverBytes || may_be_ours || sources_.facts.IsWsl() ||
      !sources_.nvml->IsEmptyWhenIdle(device.uuid())) {
    return {};
  }
  return {v1::OCCUPANCY_BUSY, fmt::format("other work, which holds {}", FormatBytes(*unlisted))};
}

bool Machine::IsUsedOnlyBy(const v1::Device& device, uint32_t uid) {
  GpuActivity activity = sources_.nvml->ReadActivity(device, false);
  // In a container, a process's number may be another PID namespace's.
  if (!activity.processes || !sources_.lock.ok() || !SeesEveryProcess(*sources_.files))
    return false;
  const size_t theirs = std::erase_if(*activity.processes, [&](const GpuProcess& process) {
    if (process.name.ends_with("gpuferry-worker")) return false;  // It is counted below.
    return UserOfProcess(*sources_.files, process.pid) == uid;
  });
  return theirs > 0 && JudgeActivity(activity, OwnContexts(device)).occupancy == v1::OCCUPANCY_FREE;
}

Placement Machine::PlaceNear(const v1::Device& device) {
  const std::optional<uint32_t> node = NodeOf(device);
  const HostTopology& topology = *sources_.topology;
  Placement placement = topology.Apply(topology.PlanPlacement(node, sources_.allowed_cpus));
  host_ = &sources_.host_on(node);
  return placement;
}

absl::StatusOr<Gpu*> Machine::Open(v1::Device& device) {
  RETURN_IF_ERROR(sources_.lock.status());
  const Placement placement = PlaceNear(device);
  device.set_placement(placement.description);
  if (placement.near) device.set_placed_near(*placement.near);
  NoteStart(device);
  if (!IsOpen(device) && !failed_to_open_.contains(device.uuid())) {
    StartOpening(device, std::launch::deferred);
    FinishOpening();
  }
  if (auto failed = failed_to_open_.extract(device.uuid())) return failed.mapped();
  Gpu* gpu = gpus_[device.uuid()].get();
  if (last_gpu_ != nullptr && last_gpu_ != gpu && last_node_ == NodeOf(device))
    gpu->buffer_cache().AdoptHostBuffers(last_gpu_->buffer_cache());
  for (const auto& [uuid, other] : gpus_) {
    if (other.get() != gpu) other->buffer_cache().Clear();
  }
  last_gpu_ = gpu;
  last_node_ = NodeOf(device);
  device.set_copy_engines(gpu->traits().copy_engines);
  return gpu;
}

void Machine::NoteStart(const v1::Device& device) {
  if (at_start_.contains(device.uuid())) return;
  v1::Device& start = at_start_[device.uuid()] = sources_.nvml->ReadState(device.uuid());
  start.set_index(device.index());
  if (const auto errors = ReadAerErrors(*sources_.files, device.pci_bus_id()))
    start.set_aer_errors(*errors);
}

void Machine::OpenAhead(const v1::Device& device) {
  NoteStart(device);
  StartOpening(device, std::launch::async);
}

void Machine::StartOpening(const v1::Device& device, std::launch when) {
  // Registered first, or another worker could take the new context for a job's.
  sources_.lock->RegisterContext(device.index());
  const auto create = [this, device]() -> absl::StatusOr<int> {
    const HostTopology& topology = *sources_.topology;
    topology.Apply(topology.PlanPlacement(NodeOf(device), sources_.allowed_cpus));
    ASSIGN_OR_RETURN(const std::vector<CudaDevice> visible, sources_.cuda->List());
    const CudaDevice* match = FindInCuda(visible, device);
    if (match == nullptr) return GpuHidden();
    RETURN_IF_ERROR(sources_.cuda->CreateContext(match->ordinal));
    return match->ordinal;
  };
  opening_ = {device, std::async(when, create)};
}

bool Machine::FinishOpening() {
  if (!opening_) return true;
  auto [device, ordinal] = *std::exchange(opening_, std::nullopt);
  const absl::StatusOr<int> created = ordinal.get();
  absl::StatusOr<std::unique_ptr<Gpu>> gpu =
      created.ok() ? sources_.cuda->Open(*created) : created.status();
  if (!gpu.ok()) {
    sources_.lock->UnregisterContext(device.index());
    failed_to_open_[device.uuid()] = gpu.status();
    return false;
  }
  gpus_[device.uuid()] = *std::move(gpu);
  // Some containers do not list even their own processes.
  if (sources_.nvml->ReadActivity(device, false).UnlistedBytes() >= kSmallestContextBytes)
    ExpectUnlistedMemory(device);
  return true;
}

void Machine::ReadLink(v1::Device& device) {
  ReadLinkState(sources_, true, device);
  const v1::Device& start = at_start_[device.uuid()];
  // Unless a counter was read both times, its growth is unknown.
  if (start.has_pcie_replays() && device.has_pcie_replays() &&
      device.pcie_replays() >= start.pcie_replays()) {
    device.set_pcie_replays_in_run(device.pcie_replays() - start.pcie_replays());
  }
  if (start.has_aer_errors() && device.aer_errors() >= start.aer_errors())
    device.set_aer_errors_in_run(device.aer_errors() - start.aer_errors());
}

void OtherUse::WriteTo(v1::Device& device) const {
  device.set_occupancy(occupancy);
  device.clear_used_by();
  if (busy()) device.set_used_by(description);
}

}  // namespace gpuferry
