#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/links.h"
#include "server/machine/cuda_driver.h"
#include "server/machine/host/pci.h"
#include "server/machine/sources.h"

namespace gpuferry {
namespace {

absl::Status GpuForbidden() {
  return Failure(v1::ERROR_REASON_GPU_HIDDEN, "a cgroup or a container hides this GPU",
                 "to measure it, give the daemon access to its /dev/nvidia file");
}

std::vector<NvmlGpu> DescribeWithoutNvml(std::vector<CudaDevice> visible,
                                         const SystemFiles& files) {
  std::ranges::sort(visible, {}, &CudaDevice::pci_bus_id);
  std::vector<NvmlGpu> gpus;
  for (const CudaDevice& found : visible) {
    v1::Device& device = gpus.emplace_back().device;
    device.set_uuid(found.uuid);
    device.set_name(CleanUtf8(found.name));
    device.set_pci_bus_id(found.pci_bus_id);
    device.set_compute_capability(CapabilityText(found.capability));
    if (const v1::Link best = ReadPciLink(files, found.pci_bus_id, "max"); RawBytesPerSecond(best))
      *device.mutable_max_link() = best;
  }
  return gpus;
}

void ReadPath(const MachineSources& sources, bool loaded, v1::Device& device) {
  std::vector<v1::Hop> hops = ReadPciPath(*sources.files, device.pci_bus_id(), loaded);
  if (!hops.empty() && device.max_link().has_generation()) {
    // Before Linux 6.13, sysfs ignores a limit that firmware has set. NVML does not.
    const uint32_t limit = std::max(device.max_link().generation(), hops[0].link().generation());
    v1::Link& best = *hops[0].mutable_max_link();
    best.set_generation(std::min(best.generation(), limit));
  }
  device.mutable_path()->Assign(hops.begin(), hops.end());
  device.set_path_visibility(hops.empty()                    ? v1::PATH_VISIBILITY_HIDDEN
                             : sources.facts.virtual_machine ? v1::PATH_VISIBILITY_PARTIAL
                                                             : v1::PATH_VISIBILITY_COMPLETE);
}

class Survey {
 public:
  explicit Survey(const MachineSources& sources) : sources_(sources) {}

  absl::Status ListGpus(v1::Environment& environment) {
    if (sources_.cuda == nullptr)
      return CudaUnusable(
          "this gpuferry was built without CUDA",
          "rebuild with nvcc installed, as scripts/run.sh does, or try --simulate h100");
    const CudaBuild build = sources_.cuda->build();
    if (build.runtime_version > 0)
      environment.set_cuda_version(CudaVersionText(build.runtime_version));
    const std::optional<NvmlInventory> known = sources_.nvml->List();
    if (known && known->driver_version) environment.set_driver_version(*known->driver_version);
    driver_ = known && known->cuda_version ? *known->cuda_version : sources_.cuda->DriverVersion();
    RETURN_IF_ERROR(CheckDriver(build, driver_));

    // CUDA is asked only where it may see other GPUs than NVML does.
    const bool any_mig = known && std::ranges::any_of(known->gpus, &NvmlGpu::mig_mode);
    if (!known || sources_.mask || any_mig) {
      ASSIGN_OR_RETURN(visible_, sources_.cuda->List());
    }
    std::vector<NvmlGpu> gpus =
        known ? known->gpus
              : DescribeWithoutNvml(visible_.value_or(std::vector<CudaDevice>()), *sources_.files);
    if (LostDeviceFiles(gpus)) std::ranges::fill(gpus, NvmlGpu{NvmlGpu::Access::kDenied});
    for (const NvmlGpu& gpu : gpus) {
      v1::Device& device = *environment.add_devices() = Describe(gpu);
      device.set_index(environment.devices_size() - 1);
    }
    // Without NVML, a GPU that the mask hides cannot be told from one that is lost.
    const bool listed_all = known || !sources_.mask;
    const std::vector<PciGpu> on_bus = ListPciGpus(*sources_.files);
    AddUnlisted(on_bus, listed_all, environment);
    const bool answered = known || !gpus.empty();
    if (answered && (listed_all || !on_bus.empty())) {
      environment.set_gpu_count(static_cast<uint32_t>(
          std::ranges::count_if(AllDevices(environment), [](auto* gpu) { return !IsLost(*gpu); })));
    }
    if (sources_.mask && visible_ && visible_->empty())
      return CudaUnusable(
          fmt::format("CUDA_VISIBLE_DEVICES is {}, which leaves no GPU", Quoted(*sources_.mask)),
          "unset it for the daemon");
    if (!environment.devices().empty()) return absl::OkStatus();
    return CudaUnusable("the NVIDIA driver is installed but finds no GPU",
                        "see whether nvidia-smi lists one; a container needs --gpus all");
  }

 private:
  // When a cgroup takes a running container's devices away, NVML fails as it does for lost GPUs.
  // WSL2 never has device files.
  bool LostDeviceFiles(const std::vector<NvmlGpu>& gpus) const {
    return std::ranges::count(gpus, NvmlGpu::Access::kGranted, &NvmlGpu::access) == 0 &&
           !sources_.facts.IsWsl() && !MayOpenAnyGpu(*sources_.files);
  }

  v1::Device Describe(const NvmlGpu& gpu) const {
    v1::Device device = gpu.device;
    if (sources_.facts.IsWsl()) device.set_wsl(true);
    if (gpu.access != NvmlGpu::Access::kGranted) {
      device.set_name("unknown");
      const absl::Status lost =
          Failure(v1::ERROR_REASON_GPU_LOST, "the driver cannot reach this GPU",
                  "look for Xid errors in dmesg; it may have fallen off the bus");
      SetProblem(gpu.access == NvmlGpu::Access::kLost ? lost : GpuForbidden(), device);
      return device;
    }
    // No host is meant to hold a GPU at generation 1, so that is a stuck link and not a limit.
    if (device.max_link().generation() == 1 && gpu.card_generation)
      device.mutable_max_link()->set_generation(*gpu.card_generation);
    if (const auto node = sources_.topology->NodeOfPciDevice(device.pci_bus_id()))
      device.set_numa_node(*node);
    ReadPciSettings(*sources_.files, device);
    ReadLinkState(sources_, false, device);
    const CudaDevice* in_cuda = visible_ ? FindInCuda(*visible_, device) : nullptr;
    if (in_cuda != nullptr) device.set_memory_bytes(in_cuda->memory_bytes);
    const absl::Status usable =
        visible_ && in_cuda == nullptr ? WhyNotInCuda(gpu) : CheckUsable(gpu);
    if (!usable.ok()) SetProblem(usable, device);
    return device;
  }

  absl::Status WhyNotInCuda(const NvmlGpu& gpu) const {
    if (sources_.mask) return GpuHidden();
    if (gpu.compute_prohibited) return ComputeProhibited();
    if (gpu.mig_mode && gpu.device.mig_instances().empty())
      return Failure(v1::ERROR_REASON_UNSUPPORTED,
                     "it is in MIG mode, and has no instance that the daemon can use",
                     "create one with nvidia-smi mig, or turn MIG off");
    return Failure(
        v1::ERROR_REASON_UNSUPPORTED,
        "this host uses MIG, and CUDA shows a process either whole GPUs or one instance (from "
        "driver 570 on, one for each GPU)",
        fmt::format("check it on its own: CUDA_VISIBLE_DEVICES={} gpuferry --local check",
                    gpu.mig_mode ? gpu.device.mig_instances(0) : gpu.device.uuid()));
  }

  absl::Status CheckUsable(const NvmlGpu& gpu) const {
    if (gpu.compute_prohibited) return ComputeProhibited();
    double capability = 0;
    if (!absl::SimpleAtod(gpu.device.compute_capability(), &capability)) return absl::OkStatus();
    return CheckCodeFor(sources_.cuda->build(), static_cast<int>(std::lround(capability * 10)),
                        driver_);
  }

  // Adds the GPUs that are on the bus and not in NVML's list. NVML gives no address for a GPU that
  // it cannot reach, so each of those is first matched with one of these.
  void AddUnlisted(std::vector<PciGpu> on_bus, bool listed_all,
                   v1::Environment& environment) const {
    std::erase_if(on_bus, [&](const PciGpu& gpu) {
      return std::ranges::count(environment.devices(), gpu.bus_id, &v1::Device::pci_bus_id) > 0;
    });
    for (v1::Device& device : *environment.mutable_devices()) {
      if (device.has_pci_bus_id() || on_bus.empty()) continue;
      auto alike = std::ranges::find(on_bus, !IsLost(device), &PciGpu::hidden);
      if (alike == on_bus.end()) alike = on_bus.begin();
      device.set_pci_bus_id(alike->bus_id);
      on_bus.erase(alike);
      if (IsHidden(device)) ReadPath(sources_, false, device);
    }
    const absl::Status unlisted =
        Failure(v1::ERROR_REASON_GPU_LOST, "it is on the PCI bus, but the driver does not list it",
                "look for RmInitAdapter and Xid errors in dmesg; a power cycle may bring it back");
    for (const PciGpu& gpu : on_bus) {
      v1::Device& device = *environment.add_other_devices();
      device.set_index(environment.devices_size() + environment.other_devices_size() - 1);
      device.set_name("unknown");
      device.set_pci_bus_id(gpu.bus_id);
      SetProblem(gpu.hidden || !listed_all ? GpuForbidden() : unlisted, device);
      if (!IsHidden(device)) continue;
      ReadPath(sources_, false, device);
      if (!gpu.accounted_for) device.set_maybe_dead(true);
    }
  }

  const MachineSources& sources_;
  int driver_ = 0;
  std::optional<std::vector<CudaDevice>> visible_;
};

}  // namespace

worker::v1::Inventory TakeInventory(const MachineSources& sources) {
  worker::v1::Inventory inventory;
  v1::Environment& environment = *inventory.mutable_environment();
  if (sources.facts.cpu) environment.set_cpu(*sources.facts.cpu);
  environment.set_cpu_threads(sources.facts.threads);
  if (const absl::Status status = Survey(sources).ListGpus(environment); !status.ok())
    SetProblem(status, inventory);
  return inventory;
}

bool HasMigInstances(const SystemFiles& files) {
  const std::string folder = "/proc/driver/nvidia/capabilities";
  return std::ranges::any_of(files.List(folder), [&](const std::string& gpu) {
    return !files.List(fmt::format("{}/{}/mig", folder, gpu)).empty();
  });
}

void PreferWholeGpus(const MachineSources& sources) {
  if (sources.cuda == nullptr || sources.mask || !HasMigInstances(*sources.files)) return;
  std::vector<std::string> whole;
  for (const NvmlGpu& gpu : sources.nvml->List().value_or(NvmlInventory()).gpus) {
    if (gpu.access == NvmlGpu::Access::kGranted && !gpu.mig_mode && !gpu.compute_prohibited)
      whole.push_back(gpu.device.uuid());
  }
  if (!whole.empty()) sources.cuda->ShowOnly(whole);
}

absl::Status GpuHidden() {
  return Failure(v1::ERROR_REASON_GPU_HIDDEN, "CUDA cannot see this GPU",
                 "add it to the daemon's CUDA_VISIBLE_DEVICES, or unset that");
}

const CudaDevice* FindInCuda(const std::vector<CudaDevice>& visible, const v1::Device& device) {
  auto found = std::ranges::find(visible, device.uuid(), &CudaDevice::uuid);
  if (found == visible.end())
    found = std::ranges::find(visible, device.pci_bus_id(), &CudaDevice::pci_bus_id);
  return found == visible.end() ? nullptr : &*found;
}

void ReadLinkState(const MachineSources& sources, bool loaded, v1::Device& device) {
  const v1::Device state = sources.nvml->ReadState(device.uuid());
  *device.mutable_throttling() = state.throttling();
  device.clear_pcie_replays();
  if (state.has_pcie_replays()) device.set_pcie_replays(state.pcie_replays());
  if (const auto errors = ReadAerErrors(*sources.files, device.pci_bus_id()))
    device.set_aer_errors(*errors);

  device.clear_link();
  device.clear_present_link();
  const v1::Link link =
      state.has_link() ? state.link() : ReadPciLink(*sources.files, device.pci_bus_id(), "current");
  if (link.has_generation() || link.has_width())
    *(loaded ? device.mutable_link() : device.mutable_present_link()) = link;
  ReadPath(sources, loaded, device);
}

}  // namespace gpuferry
