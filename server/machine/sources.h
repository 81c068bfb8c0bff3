// Everything that a Machine reads, and the inventory that is taken from it. cuda/real_machine.cc
// and simulator/sim_machine.cc each supply the sources, and neither draws a conclusion from them.
#pragma once

#include <functional>
#include <memory>

#include "gpuferry/worker/v1/worker.pb.h"
#include "server/gpu/host.h"
#include "server/machine/cuda_driver.h"
#include "server/machine/host/host_facts.h"
#include "server/machine/host/host_lock.h"
#include "server/machine/host/host_topology.h"
#include "server/machine/host/nvml.h"
#include "server/machine/host/system_files.h"

namespace gpuferry {

struct MachineSources {
  std::shared_ptr<const SystemFiles> files;
  std::shared_ptr<const HostTopology> topology;
  // Null in a build without CUDA.
  std::unique_ptr<CudaDriver> cuda;
  std::unique_ptr<Nvml> nvml;
  HostFacts facts;
  CpuList allowed_cpus;
  // CUDA_VISIBLE_DEVICES, if it is set.
  std::optional<std::string> mask;
  absl::StatusOr<HostLock> lock;
  // The Host for a thread that has just been bound to that NUMA node, or to none.
  std::function<Host&(std::optional<uint32_t> node)> host_on;
  // Optional. `ordinal` counts the daemon's runs.
  std::function<void(uint64_t ordinal)> on_run;
};

// The host and its GPUs, as NVML, CUDA and the PCI bus together tell. It creates no CUDA context.
worker::v1::Inventory TakeInventory(const MachineSources& sources);

// It needs neither NVML nor CUDA, and so takes no time.
bool HasMigInstances(const SystemFiles& files);
// CUDA shows no whole GPU beside a MIG instance, and prefers the instance. Unless the user has
// chosen, this makes it show the whole ones, if there are any. CUDA must not have started.
void PreferWholeGpus(const MachineSources& sources);

// CUDA's order changes with CUDA_VISIBLE_DEVICES, so GPUs are matched by UUID. A MIG instance has
// a UUID of its own, and is known by its parent's PCI address. Null if CUDA does not show the GPU.
const CudaDevice* FindInCuda(const std::vector<CudaDevice>& visible, const v1::Device& device);
// The error for such a GPU.
absl::Status GpuHidden();

// Replaces the device's path, throttling and error counters with what they are now. The link goes
// in `link` if it is `loaded`, and otherwise in `present_link`.
void ReadLinkState(const MachineSources& sources, bool loaded, v1::Device& device);

}  // namespace gpuferry
