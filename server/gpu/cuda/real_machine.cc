#include "server/gpu/cuda/real_machine.h"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>

#include "common/base/text.h"
#include "common/model/errors.h"
#include "server/gpu/cuda/diagnosis.h"
#include "server/gpu/cuda/linux_host.h"
#include "server/host/host_facts.h"
#include "server/host/host_lock.h"
#include "server/host/nvml.h"

namespace gpuferry {
namespace {

constexpr double kUtilisationLagSeconds = 2.5;
constexpr uint32_t kBusyPercent = 20;

// CUDA's order changes with CUDA_VISIBLE_DEVICES, so GPUs are matched by UUID. A MIG instance has
// a UUID of its own, and is known by its parent's PCI address.
const CudaDevice* Match(const std::vector<CudaDevice>& visible, const v1::Device& device) {
  auto found = std::ranges::find(visible, device.uuid(), &CudaDevice::uuid);
  if (found == visible.end())
    found = std::ranges::find(visible, device.pci_bus_id(), &CudaDevice::pci_bus_id);
  return found == visible.end() ? nullptr : &*found;
}

std::vector<v1::Device> DescribeWithoutNvml(std::vector<CudaDevice> visible) {
  std::ranges::sort(visible, {}, &CudaDevice::pci_bus_id);
  std::vector<v1::Device> devices;
  for (const CudaDevice& found : visible) {
    v1::Device& device = devices.emplace_back();
    device.set_index(static_cast<uint32_t>(devices.size() - 1));
    device.set_uuid(found.uuid);
    device.set_name(CleanUtf8(found.name));
    device.set_pci_bus_id(found.pci_bus_id);
    device.set_compute_capability(
        fmt::format("{}.{}", found.capability / 10, found.capability % 10));
  }
  return devices;
}

class RealMachine final : public Machine {
 public:
  RealMachine(std::unique_ptr<CudaDriver> cuda, const RealMachineOptions& options)
      : topology_(options.root),
        cuda_(std::move(cuda)),
        nvml_(options.nvml_library, options.nvml_timeout),
        facts_(ReadHostFacts(options.root)),
        allowed_(AllowedCpus()),
        lock_(HostLock::Open(options.lock_folder)) {}

  worker::v1::Inventory Probe() override {
    worker::v1::Inventory inventory;
    v1::Environment& environment = *inventory.mutable_environment();
    if (facts_.cpu) environment.set_cpu(*facts_.cpu);
    environment.set_cpu_threads(facts_.threads);
    if (const absl::Status status = ListGpus(environment); !status.ok())
      SetProblem(status, inventory);
    return inventory;
  }

  absl::StatusOr<bool> TryBeginRun(uint64_t /*ordinal*/) override {
    RETURN_IF_ERROR(lock_.status());
    return lock_->TryLockForRun();
  }

  void EndRun() override {
    const std::lock_guard guard(mutex_);
    if (!replays_at_start_.empty()) lock_->RecordActivity();
    replays_at_start_.clear();
    lock_->UnlockAfterRun();
  }

  // Process ids differ inside containers, so processes are counted, not named.
  std::optional<std::string> OtherUse(const v1::Device& device) override {
    const GpuActivity activity = nvml_.ReadActivity(device.uuid());
    const std::lock_guard guard(mutex_);
    if (!lock_.ok()) return std::nullopt;
    const uint32_t ours =
        lock_->OtherContexts(device.index()) + (contexts_.contains(device.uuid()) ? 1 : 0);
    if (activity.compute_processes > ours)
      return Counted(*activity.compute_processes - ours, "other process");
    if (replays_at_start_.contains(device.uuid())) {
      lock_->RecordActivity();
    } else if (activity.utilisation_percent >= kBusyPercent &&
               lock_->SecondsSinceActivity() > kUtilisationLagSeconds) {
      // Another container's processes are not listed, but their load shows.
      return fmt::format("other work, at {}% utilisation", *activity.utilisation_percent);
    }
    return std::nullopt;
  }

  absl::StatusOr<Gpu*> Open(v1::Device& device) override {
    const std::optional<uint32_t> node =
        device.has_numa_node() ? std::optional(device.numa_node()) : std::nullopt;
    const Placement placement = topology_.Apply(topology_.PlanPlacement(node, allowed_));
    device.set_placement(placement.description);
    if (placement.near) device.set_placed_near(*placement.near);
    // Threads inherit the memory policy, so each node has a pool of its own.
    host_ = &hosts_.try_emplace(node, topology_, facts_.threads, allowed_).first->second;
    const v1::Device state = nvml_.ReadState(device.uuid());
    {
      const std::lock_guard guard(mutex_);
      RETURN_IF_ERROR(lock_.status());
      if (contexts_.insert(device.uuid()).second) lock_->RegisterContext(device.index());
      replays_at_start_.try_emplace(device.uuid(), state.pcie_replays());
    }
    for (const auto& [uuid, other] : gpus_) {
      if (uuid != device.uuid() && other != nullptr) other->ClearBufferCache();
    }
    std::unique_ptr<Gpu>& gpu = gpus_[device.uuid()];
    if (gpu == nullptr) {
      ASSIGN_OR_RETURN(const std::vector<CudaDevice> visible, cuda_->List());
      const CudaDevice* match = Match(visible, device);
      if (match == nullptr) return GpuHidden();
      ASSIGN_OR_RETURN(gpu, cuda_->Open(match->ordinal));
    }
    device.set_copy_engines(gpu->traits().copy_engines);
    return gpu.get();
  }

  Host& host() override { return *host_; }

  void ReadLink(v1::Device& device) override {
    device.clear_link();
    device.clear_throttling();
    device.MergeFrom(nvml_.ReadState(device.uuid()));
    const std::lock_guard guard(mutex_);
    const auto start = replays_at_start_.find(device.uuid());
    if (device.has_pcie_replays() && start != replays_at_start_.end() &&
        device.pcie_replays() >= start->second) {
      device.set_pcie_replays_in_run(device.pcie_replays() - start->second);
    }
  }

 private:
  absl::Status ListGpus(v1::Environment& environment) {
    if (cuda_ == nullptr) return NoCudaInBuild();
    const CudaBuild build = cuda_->build();
    environment.set_cuda_version(CudaVersionText(build.runtime_version));
    const std::optional<NvmlInventory> known = nvml_.List();
    if (known && known->driver_version) environment.set_driver_version(*known->driver_version);
    const int driver = known && known->cuda_version ? *known->cuda_version : cuda_->DriverVersion();
    RETURN_IF_ERROR(CheckDriver(build, driver));

    // CUDA is asked only where it may see other GPUs than NVML does.
    const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
    std::optional<std::vector<CudaDevice>> visible;
    if (!known || mask != nullptr || !known->partitioned.empty()) {
      ASSIGN_OR_RETURN(visible, cuda_->List());
    }
    for (const v1::Device& device :
         known ? known->devices
               : DescribeWithoutNvml(visible.value_or(std::vector<CudaDevice>()))) {
      *environment.add_devices() = Completed(device, visible, driver);
    }
    if (mask != nullptr && visible && visible->empty()) return AllGpusHidden(mask);
    return environment.devices().empty() ? NoGpuFound() : absl::OkStatus();
  }

  v1::Device Completed(v1::Device device, const std::optional<std::vector<CudaDevice>>& visible,
                       int driver) const {
    if (device.has_problem()) return device;
    if (const auto node = topology_.NodeOfPciDevice(device.pci_bus_id()))
      device.set_numa_node(*node);
    const v1::Device state = nvml_.ReadState(device.uuid());
    if (state.has_pcie_replays()) device.set_pcie_replays(state.pcie_replays());
    *device.mutable_throttling() = state.throttling();
    if (state.has_link()) *device.mutable_present_link() = state.link();

    absl::Status usable;
    if (double capability = 0; absl::SimpleAtod(device.compute_capability(), &capability)) {
      usable = CheckCodeFor(cuda_->build(), static_cast<int>(std::lround(capability * 10)), driver);
    }
    if (visible) {
      const CudaDevice* match = Match(*visible, device);
      if (match == nullptr) usable = GpuHidden();
      if (match != nullptr) device.set_memory_bytes(match->memory_bytes);
    }
    if (!usable.ok()) SetProblem(usable, device);
    return device;
  }

  HostTopology topology_;
  std::unique_ptr<CudaDriver> cuda_;
  Nvml nvml_;
  HostFacts facts_;
  CpuList allowed_;
  std::map<std::optional<uint32_t>, LinuxHost> hosts_;
  LinuxHost* host_ = nullptr;
  std::map<std::string, std::unique_ptr<Gpu>> gpus_;

  std::mutex mutex_;
  absl::StatusOr<HostLock> lock_;
  std::set<std::string> contexts_;
  // Has an entry for each GPU that the present run has opened.
  std::map<std::string, uint64_t> replays_at_start_;
};

}  // namespace

std::unique_ptr<Machine> MakeRealMachine(std::unique_ptr<CudaDriver> cuda,
                                         const RealMachineOptions& options) {
  return std::make_unique<RealMachine>(std::move(cuda), options);
}

}  // namespace gpuferry
