// NVML's readings of the simulated machine.
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "server/gpu/simulator/sim_machine.h"

namespace gpuferry {
namespace {

constexpr uint64_t kContextBytes = 500 * kMiB;
constexpr uint64_t kDesktopBytes = 900 * kMiB;
// Bytes on the wire for each byte that is copied.
constexpr double kWireFactor = 1.08;

class SimNvml final : public Nvml {
 public:
  explicit SimNvml(std::shared_ptr<SimHost> host) : host_(std::move(host)) {}

  bool Answers() const override { return true; }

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
    if (listed > own) activity.processes->back().pid = SimPid(*gpu);
    if (with_load) activity.utilisation_percent = others > 0 ? JobsLoadPercent() : 0;
    return activity;
  }

  bool IsEmptyWhenIdle(const std::string& /*uuid*/) const override { return true; }

  v1::Device ReadState(const std::string& uuid) const override {
    v1::Device state;
    const std::optional<uint32_t> gpu = Find(uuid);
    if (!gpu) return state;
    *state.mutable_link() = ReadLink(uuid);
    state.set_pcie_replays(config().old_replays + config().replays * host_->RunsOn(*gpu));
    if (config().throttled) state.add_throttling("thermal");
    return state;
  }

  v1::Link ReadLink(const std::string& /*uuid*/) const override {
    v1::Link link;
    link.set_generation(config().generation);
    link.set_width(config().width);
    return link;
  }

  bool StartGpm(const std::string& uuid) const override { return ReadGpm(uuid).has_value(); }

  std::optional<GpmReading> ReadGpm(const std::string& uuid) const override {
    const std::optional<uint32_t> gpu = FindWith(SimCounters::kGpm, uuid);
    if (!gpu) return std::nullopt;
    return GpmReading{{WireRate(*gpu, SimEngine::kSend), WireRate(*gpu, SimEngine::kReceive)},
                      JobsLoadPercent()};
  }

  std::optional<TwoWay> ReadByteCounters(const std::string& uuid) const override {
    const std::optional<uint32_t> gpu = FindWith(SimCounters::kBytes, uuid);
    if (!gpu) return std::nullopt;
    // The other process lives in real time, as the sampler that watches it does.
    const double now = SystemClock().Now();
    const double seconds =
        now - std::exchange(counted_until_.try_emplace(*gpu, now).first->second, now);
    const auto counter = [&](SimEngine direction) {
      const double bytes = host_->UseOf(*gpu, direction).bytes +=
          JobsRate(*gpu, direction) * seconds;
      return std::fmod(std::round(kWireFactor * bytes), kCounterWrapBytes);
    };
    return TwoWay{counter(SimEngine::kSend), counter(SimEngine::kReceive)};
  }

  std::optional<double> ReadWindow(const std::string& uuid, bool h2d) const override {
    const std::optional<uint32_t> gpu = FindWith(SimCounters::kWindows, uuid);
    if (!gpu) return std::nullopt;
    return WireRate(*gpu, h2d ? SimEngine::kSend : SimEngine::kReceive);
  }

 private:
  const SimConfig& config() const { return host_->config(); }

  // A job that copies leaves its kernels waiting.
  uint32_t JobsLoadPercent() const {
    return config().traffic + config().traffic_back > 0 ? 25 : 90;
  }

  // What the other process copies in a second. Those on one switch share its uplink.
  double JobsRate(uint32_t gpu, SimEngine direction) const {
    const double share = direction == SimEngine::kSend ? config().traffic : config().traffic_back;
    if (share == 0 || !host_->IsBusy(gpu)) return 0;
    uint32_t sharers = 0;
    for (uint32_t other = 0; other < config().gpus; ++other)
      sharers += config().ShareSwitch(gpu, other) && host_->IsBusy(other) ? 1 : 0;
    return std::min(share * host_->LinkRate(gpu, direction), host_->UplinkRate() / sharers);
  }

  double WireRate(uint32_t gpu, SimEngine direction) const {
    if (!host_->UseOf(gpu, direction).flowing) return kWireFactor * JobsRate(gpu, direction);
    return kWireFactor * host_->LinkRate(gpu, direction) * config().engine_scale;
  }

  std::optional<uint32_t> FindWith(SimCounters counters, const std::string& uuid) const {
    return config().model.counters >= counters ? Find(uuid) : std::nullopt;
  }

  std::optional<uint32_t> Find(const std::string& uuid) const {
    for (uint32_t gpu = 0; gpu < config().gpus; ++gpu) {
      if (uuid == SimUuid(config(), gpu)) return gpu;
    }
    return std::nullopt;
  }

  v1::Device Describe(uint32_t gpu) const {
    v1::Device device;
    device.set_uuid(SimUuid(config(), gpu));
    device.set_name(SimGpuName(config().model));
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
  // By GPU: up to when its counters include the other process.
  mutable std::map<uint32_t, double> counted_until_;
};

}  // namespace

std::unique_ptr<Nvml> MakeSimNvml(std::shared_ptr<SimHost> host) {
  return std::make_unique<SimNvml>(std::move(host));
}

}  // namespace gpuferry
