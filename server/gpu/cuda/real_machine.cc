#include "server/gpu/cuda/real_machine.h"

#include <cstdlib>
#include <map>
#include <thread>

#include "server/gpu/cuda/linux_host.h"

namespace gpuferry {

std::unique_ptr<Machine> MakeRealMachine(std::unique_ptr<CudaDriver> cuda,
                                         const RealMachineOptions& options) {
  // Loading it sets variables, which no other thread may be reading.
  auto loaded = std::make_shared<HostTopology>(options.root);
  // The worker never destroys its driver. An error comes again when a run asks.
  if (options.start_cuda && cuda != nullptr)
    std::thread([driver = cuda.get()] { driver->List().IgnoreError(); }).detach();
  MachineSources sources{.files = FilesUnder(options.root),
                         .topology = std::move(loaded),
                         .cuda = std::move(cuda),
                         .nvml = LoadNvml(options.nvml_library, options.nvml_timeout),
                         .facts = ReadHostFacts(options.root),
                         .allowed_cpus = AllowedCpus(),
                         .lock = HostLock::Open(options.lock_folder)};
  // Set but empty hides every GPU.
  if (const char* mask = std::getenv("CUDA_VISIBLE_DEVICES")) sources.mask = mask;
  // Threads inherit the memory policy, so each node has a pool of its own.
  sources.host_on = [hosts = std::make_shared<std::map<std::optional<uint32_t>, LinuxHost>>(),
                     &topology = *sources.topology, threads = sources.facts.threads,
                     cpus = sources.allowed_cpus](std::optional<uint32_t> node) -> Host& {
    return hosts->try_emplace(node, topology, threads, cpus).first->second;
  };
  return std::make_unique<Machine>(std::move(sources));
}

}  // namespace gpuferry
