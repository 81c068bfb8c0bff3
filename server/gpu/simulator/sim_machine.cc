#include "server/gpu/simulator/sim_machine.h"

#include <fcntl.h>
#include <sys/file.h>

#include <numeric>

#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

class SimCuda final : public CudaDriver {
 public:
  explicit SimCuda(std::shared_ptr<SimHost> host) : host_(std::move(host)) {}

  // It has no version, and code for its own model.
  CudaBuild build() const override { return {.architectures = {host_->config().model.capability}}; }
  int DriverVersion() override { return 1; }
  void ShowOnly(const std::vector<std::string>& uuids) override { mask_ = uuids; }

  absl::StatusOr<std::vector<CudaDevice>> List() override {
    const SimConfig& config = host_->config();
    std::vector<CudaDevice> devices;
    for (uint32_t gpu = 0; gpu < config.gpus; ++gpu) {
      if (!Shows(gpu)) continue;
      devices.push_back({static_cast<int>(gpu), SimUuid(config, gpu), SimGpuName(config.model),
                         SimBusId(gpu), config.model.memory_bytes, config.model.capability});
    }
    return devices;
  }

  // It spends only real time, since the virtual clock is the main thread's.
  absl::Status CreateContext(int ordinal) override {
    const SimConfig& config = host_->config();
    if (host_->FaultOf(ordinal) == SimFault::kOpenHang) host_->HangDriver();
    if (!std::exchange(started_, true)) SystemClock().Sleep(config.start_seconds * config.pace);
    if (config.context_seconds == 0) return absl::OkStatus();
    // The real driver makes one context at a time, whichever process asks. Every worker can open
    // its own program, so that is the lock.
    ASSIGN_OR_RETURN(const Fd program, OpenFile("/proc/self/exe", O_RDONLY));
    flock(program.get(), LOCK_EX);
    SystemClock().Sleep(config.context_seconds * config.pace);
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) override {
    if (host_->config().exclusive && host_->IsBusy(ordinal))
      return Failure(v1::ERROR_REASON_GPU_BUSY,
                     "another process holds the simulated GPU exclusively");
    if (host_->FaultOf(ordinal) == SimFault::kUnavailable)
      return Failure(v1::ERROR_REASON_GPU_UNAVAILABLE, "CUDA calls the simulated GPU unavailable");
    return MakeSimGpu(*host_, ordinal);
  }

 private:
  // Without a mask, a MIG instance hides every whole GPU.
  bool Shows(uint32_t gpu) const {
    const SimConfig& config = host_->config();
    if (!config.Works(gpu)) return false;
    if (!mask_.empty()) return std::ranges::count(mask_, SimUuid(config, gpu)) > 0;
    const uint32_t mig = config.mig_gpu.value_or(gpu);
    return mig == gpu || mig >= config.gpus || !config.Works(mig);
  }

  std::shared_ptr<SimHost> host_;
  std::vector<std::string> mask_;
  bool started_ = false;
};

}  // namespace

std::string SimUuid(const SimConfig& config, uint32_t gpu) {
  const uint64_t bits =
      Pattern{config.seed << 8 | std::hash<std::string_view>()(config.model.key) << 40}.Word(gpu);
  return fmt::format("GPU-{:08x}-{:04x}-{:04x}-0000-{:012x}", bits >> 32, bits >> 16 & 0xFFFF,
                     bits & 0xFFFF, gpu);
}

std::string SimGpuName(const SimModel& model) { return fmt::format("Simulated {}", model.name); }

std::unique_ptr<Machine> MakeSimMachine(const SimConfig& config) {
  const auto host = std::make_shared<SimHost>(config);
  const std::shared_ptr<const SystemFiles> files = MakeSimFiles(host);
  MachineSources sources;
  sources.files = files;
  sources.topology = std::make_shared<HostTopology>(
      HostTopology::Synthetic{.nodes = config.nodes, .cpus_per_node = host->threads()}, files);
  sources.cuda = std::make_unique<SimCuda>(host);
  sources.nvml =
      config.has_nvml && config.has_driver ? MakeSimNvml(host) : std::make_unique<Nvml>();
  sources.facts.cpu = "Simulated CPU";
  sources.facts.virtual_machine = config.virtual_machine || config.path_hidden || config.wsl;
  if (config.wsl) sources.facts.kernel = "6.6.87.2-microsoft-standard-WSL2";
  sources.facts.threads = host->threads();
  sources.lock = HostLock::Private();
  sources.host_on = [host](std::optional<uint32_t> node) -> Host& {
    host->BindTo(node);
    return *host;
  };
  sources.on_run = [host](uint64_t ordinal) { host->BeginRun(ordinal); };
  sources.allowed_cpus.resize(size_t{config.nodes} * host->threads());
  std::iota(sources.allowed_cpus.begin(), sources.allowed_cpus.end(), 0);
  return std::make_unique<Machine>(std::move(sources));
}

}  // namespace gpuferry
