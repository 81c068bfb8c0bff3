#include "server/gpu/simulator/sim_machine.h"

#include <numeric>

#include "lib/base/units.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

constexpr uint64_t kContextBytes = 500 * kMiB;
constexpr uint64_t kDesktopBytes = 900 * kMiB;

std::string UuidOf(const SimConfig& config, uint32_t gpu) {
  const uint64_t bits =
      Pattern{config.seed << 8 | std::hash<std::string_view>()(config.model.key) << 40}.Word(gpu);
  return fmt::format("GPU-{:08x}-{:04x}-{:04x}-0000-{:012x}", bits >> 32, bits >> 16 & 0xFFFF,
                     bits & 0xFFFF, gpu);
}

std::string NameOf(const SimModel& model) { return fmt::format("Simulated {}", model.name); }

class SimNvml final : public Nvml {
 public:
  explicit SimNvml(std::shared_ptr<SimHost> host) : host_(std::move(host)) {}

  std::optional<NvmlInventory> List() const override {
    NvmlInventory inventory;
    for (uint32_t gpu = 0; gpu < config().gpus; ++gpu) {
      if (config().lost_gpu == gpu || config().revoked)
        inventory.gpus.push_back({NvmlGpu::Access::kLost});
      if (!config().Works(gpu)) continue;
      inventory.gpus.push_back({.device = Describe(gpu),
                                .mig_mode = config().mig_gpu == gpu,
                                .card_generation = config().model.generation});
    }
    return inventory;
  }

  GpuActivity ReadActivity(const v1::Device& device, bool with_load) const override {
    const std::optional<uint32_t> gpu = Find(device.uuid());
    if (!gpu) return {};
    const size_t own = host_->IsOpen(*gpu) ? 1 : 0;
    const size_t others = host_->IsBusy(*gpu) ? 1 : 0;
    const size_t listed = config().wsl ? 0 : own + (config().pod ? 0 : others);
    GpuActivity activity{
        .processes = std::vector<GpuProcess>(listed),
        .used_memory_bytes = (own + others) * kContextBytes + (config().wsl ? kDesktopBytes : 0),
        .listed_memory_bytes = listed * kContextBytes};
    if (with_load) activity.utilisation_percent = others > 0 ? 90 : 0;
    return activity;
  }

  bool IsEmptyWhenIdle(const std::string& /*uuid*/) const override { return true; }

  v1::Device ReadState(const std::string& uuid) const override {
    v1::Device state;
    const std::optional<uint32_t> gpu = Find(uuid);
    if (!gpu) return state;
    state.mutable_link()->set_generation(config().generation);
    state.mutable_link()->set_width(config().width);
    state.set_pcie_replays(config().old_replays + config().replays * host_->RunsOn(*gpu));
    if (config().throttled) state.add_throttling("thermal");
    return state;
  }

 private:
  const SimConfig& config() const { return host_->config(); }

  std::optional<uint32_t> Find(const std::string& uuid) const {
    for (uint32_t gpu = 0; gpu < config().gpus; ++gpu) {
      if (uuid == UuidOf(config(), gpu)) return gpu;
    }
    return std::nullopt;
  }

  v1::Device Describe(uint32_t gpu) const {
    v1::Device device;
    device.set_uuid(UuidOf(config(), gpu));
    device.set_name(NameOf(config().model));
    device.set_memory_bytes(config().model.memory_bytes);
    device.set_compute_capability(CapabilityText(config().model.capability));
    device.set_pci_bus_id(SimBusId(gpu));
    device.mutable_max_link()->set_generation(
        std::min(config().slot_generation, config().firmware_generation));
    device.mutable_max_link()->set_width(16);
    device.set_serial(fmt::format("SIM{:06}{:02}", config().seed, gpu));
    device.set_vbios_version("simulated");
    device.set_confidential_computing(config().confidential);
    device.set_exclusive_process(config().exclusive);
    if (config().mig_gpu == gpu) device.add_mig_instances("MIG" + device.uuid().substr(3));
    return device;
  }

  std::shared_ptr<SimHost> host_;
};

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
      devices.push_back({static_cast<int>(gpu), UuidOf(config, gpu), NameOf(config.model),
                         SimBusId(gpu), config.model.memory_bytes, config.model.capability});
    }
    return devices;
  }

  absl::StatusOr<std::unique_ptr<Gpu>> Open(int ordinal) override {
    if (host_->config().exclusive && host_->IsBusy(ordinal))
      return Failure(v1::ERROR_REASON_GPU_BUSY,
                     "another process holds the simulated GPU exclusively");
    if (host_->FaultOf(ordinal) == SimFault::kUnavailable)
      return Failure(v1::ERROR_REASON_GPU_UNAVAILABLE, "CUDA calls the simulated GPU unavailable");
    host_->Spend(host_->config().context_seconds +
                 (std::exchange(started_, true) ? 0 : host_->config().start_seconds));
    return MakeSimGpu(*host_, ordinal);
  }

 private:
  // Without a mask, a MIG instance hides every whole GPU.
  bool Shows(uint32_t gpu) const {
    const SimConfig& config = host_->config();
    if (!config.Works(gpu)) return false;
    if (!mask_.empty()) return std::ranges::count(mask_, UuidOf(config, gpu)) > 0;
    const uint32_t mig = config.mig_gpu.value_or(gpu);
    return mig == gpu || mig >= config.gpus || !config.Works(mig);
  }

  std::shared_ptr<SimHost> host_;
  std::vector<std::string> mask_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Machine> MakeSimMachine(const SimConfig& config) {
  const auto host = std::make_shared<SimHost>(config);
  const std::shared_ptr<const SystemFiles> files = MakeSimFiles(host);
  MachineSources sources;
  sources.files = files;
  sources.topology = std::make_shared<HostTopology>(
      HostTopology::Synthetic{.nodes = config.nodes, .cpus_per_node = host->threads()}, files);
  sources.cuda = std::make_unique<SimCuda>(host);
  sources.nvml = config.has_nvml && config.has_driver ? std::make_unique<SimNvml>(host)
                                                      : std::make_unique<Nvml>();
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
