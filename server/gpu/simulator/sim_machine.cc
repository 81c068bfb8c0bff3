#include "server/gpu/simulator/sim_machine.h"

#include <unistd.h>

#include <map>

#include "server/gpu/simulator/sim_gpu.h"

namespace gpuferry {
namespace {

class SimMachine final : public Machine {
 public:
  explicit SimMachine(const SimConfig& config) : host_(config) {}

  worker::v1::Inventory Probe() override {
    worker::v1::Inventory inventory;
    v1::Environment& environment = *inventory.mutable_environment();
    environment.set_cpu("Simulated CPU");
    environment.set_cpu_threads(host_.threads());
    for (uint32_t index = 0; index < config().gpus; ++index)
      *environment.add_devices() = Describe(index);
    return inventory;
  }

  absl::StatusOr<bool> TryBeginRun(uint64_t ordinal) override {
    host_.BeginRun(ordinal);
    return true;
  }

  void EndRun() override {}

  std::optional<std::string> OtherUse(const v1::Device& device) override {
    if (config().busy_gpu != device.index() && access(config().busy_file.c_str(), F_OK) != 0)
      return std::nullopt;
    return "1 other process";
  }

  absl::StatusOr<Gpu*> Open(v1::Device& device) override {
    device.set_copy_engines(config().copy_engines);
    if (config().misplaced) device.set_placement("anywhere, since the GPU's NUMA node is unknown");
    if (device.has_numa_node()) {
      device.set_placement(fmt::format("on NUMA node {}", device.numa_node()));
      device.set_placed_near(true);
    }
    return &gpus_.try_emplace(device.index(), host_, device.index()).first->second;
  }

  Host& host() override { return host_; }

  void ReadLink(v1::Device& device) override {
    if (!config().has_nvml) return;
    *device.mutable_link() = device.present_link();
    device.set_pcie_replays_in_run(config().replays);
  }

 private:
  const SimConfig& config() const { return host_.config(); }

  v1::Device Describe(uint32_t index) const {
    const SimModel& model = config().model;
    const uint64_t bits =
        Pattern{config().seed << 8 | std::hash<std::string_view>()(model.key) << 40}.Word(index);
    v1::Device device;
    device.set_index(index);
    device.set_uuid(fmt::format("GPU-{:08x}-{:04x}-{:04x}-0000-{:012x}", bits >> 32,
                                bits >> 16 & 0xFFFF, bits & 0xFFFF, index));
    device.set_name(fmt::format("Simulated {}", model.name));
    device.set_memory_bytes(model.memory_bytes);
    device.set_compute_capability(std::string(model.capability));
    if (config().nodes > 1 && !config().misplaced) device.set_numa_node(config().NodeOf(index));
    if (!config().has_nvml) return device;
    device.mutable_max_link()->set_generation(config().slot_generation);
    device.mutable_max_link()->set_width(16);
    device.mutable_present_link()->set_generation(config().generation);
    device.mutable_present_link()->set_width(config().width);
    device.set_pcie_replays(config().replays);
    if (config().throttled) device.add_throttling("thermal");
    return device;
  }

  SimHost host_;
  std::map<uint32_t, SimGpu> gpus_;
};

}  // namespace

std::unique_ptr<Machine> MakeSimMachine(const SimConfig& config) {
  return std::make_unique<SimMachine>(config);
}

}  // namespace gpuferry
