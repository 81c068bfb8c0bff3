// Everything that a Machine reads. cuda/real_machine.cc and simulator/sim_machine.cc each supply
// these, and neither draws any conclusion from them.
#pragma once

#include <functional>
#include <memory>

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

}  // namespace gpuferry
