#include "server/gpu/cuda/real_machine.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <map>
#include <thread>

#include "kernels/args.h"
#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/base/units.h"
#include "server/machine/host/thread_pool.h"

namespace gpuferry {
namespace {

class LinuxHost final : public Host {
 public:
  // Helper threads may run on any of `cpus`, wherever the caller is bound.
  LinuxHost(const HostTopology& topology, uint32_t threads, CpuList cpus)
      : topology_(topology),
        pool_(threads, [&topology, cpus = std::move(cpus)] { topology.BindThread(cpus); }) {}

  double Now() override { return SystemClock().Now(); }

  void SpinUntil(double time) override {
    while (Now() < time) {
    }
  }

  bool grants_huge_pages() const override {
    const std::string mode =
        ReadFile("/sys/kernel/mm/transparent_hugepage/enabled").value_or("[never]");
    return mode.find("[never]") == std::string::npos && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 1;
  }

  uint32_t threads() const override { return pool_.size(); }
  std::vector<uint32_t> nodes() const override { return topology_.AllowedNodes(); }

  absl::StatusOr<Buffer> AllocateOnNode(uint32_t node, uint64_t bytes) override {
    ASSIGN_OR_RETURN(Buffer pages, MapPages(bytes, Pages::kHuge));
    if (!topology_.BindMemory(pages->host, bytes, node))
      return absl::UnimplementedError("this process may not bind memory to a NUMA node");
    return pages;
  }

  absl::Status ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) override {
    // Pieces are taken one by one, so that a slow thread holds up nobody.
    constexpr uint64_t kPiece = 512 * kKiB;
    std::vector<absl::Status> results(
        std::min<uint64_t>({threads, pool_.size(), CeilDiv(to.size, kPiece)}));
    std::atomic<uint64_t> next = 0;
    pool_.Run(static_cast<uint32_t>(results.size()), [&](uint32_t reader) {
      for (uint64_t at = next.fetch_add(kPiece); at < to.size && results[reader].ok();
           at = next.fetch_add(kPiece)) {
        results[reader] =
            ReadExactly(fd, offset + at, to.host + at, std::min(kPiece, to.size - at));
      }
    });
    for (const absl::Status& result : results) RETURN_IF_ERROR(result);
    return absl::OkStatus();
  }

  absl::Status WriteAt(int fd, uint64_t offset, Span from) override {
    return WriteExactly(fd, offset, from.host, from.size);
  }

 private:
  void RunBatch(uint32_t threads, uint64_t items, CpuCost /*cost*/, Body body) override {
    const auto parts = static_cast<uint32_t>(std::min<uint64_t>({threads, pool_.size(), items}));
    // Whole cache lines for each thread, where items are small and many.
    const uint64_t granule = items > uint64_t{parts} * 4096 ? 64 : 1;
    pool_.Run(parts, [&](uint32_t part) {
      body(PartStart(items, granule, part, parts), PartStart(items, granule, part + 1, parts));
    });
  }

  const HostTopology& topology_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<Machine> MakeRealMachine(std::unique_ptr<CudaDriver> cuda,
                                         const RealMachineOptions& options) {
  std::shared_ptr<const SystemFiles> files = FilesUnder(options.root);
  std::unique_ptr<Nvml> nvml;
  // CUDA starts while the topology loads, but after NVML, which it would hold up.
  auto loaded = std::make_shared<HostTopology>(options.root, [&] {
    nvml = LoadNvml(options.nvml_library, options.nvml_timeout);
    // The worker never destroys its driver. An error comes again when a run asks. With MIG, the
    // Machine first has to choose what CUDA shows.
    if (options.start_cuda && cuda != nullptr && !HasMigInstances(*files))
      std::thread([driver = cuda.get()] { driver->List().IgnoreError(); }).detach();
  });
  MachineSources sources{.files = std::move(files),
                         .topology = std::move(loaded),
                         .cuda = std::move(cuda),
                         .nvml = std::move(nvml),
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

std::unique_ptr<Machine> MakePassiveMachine(const RealMachineOptions& options) {
  return std::make_unique<Machine>(
      MachineSources{.files = FilesUnder(options.root),
                     .nvml = LoadNvml(options.nvml_library, options.nvml_timeout),
                     .facts = ReadHostFacts(options.root),
                     .lock = HostLock::Open(options.lock_folder)});
}

}  // namespace gpuferry
