#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <set>

#include "server/gpu/simulator/sim_machine.h"

namespace gpuferry {
namespace {

constexpr std::string_view kDevices = "/sys/bus/pci/devices";

class SimFiles final : public SystemFiles {
 public:
  explicit SimFiles(std::shared_ptr<SimHost> host) : host_(std::move(host)) {
    // Windows keeps the PCI devices to itself.
    for (uint32_t gpu = 0; gpu < config().gpus && !config().wsl; ++gpu) AddGpu(gpu);
    for (uint32_t gpu = 0; gpu < config().gpus; ++gpu) AddJob(SimPid(gpu));
    links_["/proc/self/ns/pid"] =
        config().pod || config().wsl ? "pid:[4026532201]" : "pid:[4026531836]";
    files_["/proc/stat"] = [this] { return CpuStatistics(); };
  }

  std::string Read(const std::string& path) const override {
    const auto file = files_.find(path);
    return file == files_.end() ? "" : file->second();
  }
  std::vector<std::string> List(const std::string& folder) const override {
    const auto names = folders_.find(folder);
    if (names == folders_.end()) return {};
    return {names->second.begin(), names->second.end()};
  }
  std::string ReadLink(const std::string& path) const override {
    const auto link = links_.find(path);
    return link == links_.end() ? "" : link->second;
  }
  bool MayOpen(const std::string& path) const override {
    return !config().revoked && files_.contains(path);
  }

 private:
  const SimConfig& config() const { return host_->config(); }

  void Write(const std::string& path, std::string text) {
    for (std::filesystem::path at = path; at.has_filename(); at = at.parent_path())
      folders_[at.parent_path()].insert(at.filename());
    files_[path] = [text = std::move(text)] { return text; };
  }

  // Adds a device below `parent`, which then becomes its own folder. Returns its entry on the bus.
  std::string AddDevice(std::string& parent, const std::string& bus_id, SimLink now, SimLink best) {
    constexpr std::array kSpeeds = {"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"};
    std::string entry = fmt::format("{}/{}", kDevices, bus_id);
    folders_[std::string(kDevices)].insert(bus_id);
    links_[entry] = parent += "/" + bus_id;
    // A sandbox that lacks NVML shows no links either, unless a path was asked for.
    if (!config().has_nvml && !config().uplink) return entry;
    for (const auto& [state, link] : {std::pair("current", now), std::pair("max", best)}) {
      Write(fmt::format("{}/{}_link_speed", entry, state),
            fmt::format("{} GT/s PCIe", kSpeeds.at(link.generation - 1)));
      Write(fmt::format("{}/{}_link_width", entry, state), std::to_string(link.width));
    }
    return entry;
  }

  // The root port, and the two sides of a switch if there is one.
  void AddBridges(std::string& parent, uint32_t gpu) {
    const SimLink own{config().generation, config().width};
    const SimLink port{config().slot_generation, config().PortWidth()};
    const uint32_t branch = gpu / config().gpus_per_switch;
    const std::string root_port = fmt::format("0000:00:{:02x}.{}", 1 + branch / 8, branch % 8);
    if (!config().uplink && config().gpus_per_switch == 1) {
      AddDevice(parent, root_port, own, port);
      return;
    }
    const SimLink uplink = config().uplink.value_or(SimLink{config().slot_generation, 16});
    const SimLink best = config().best_uplink.value_or(uplink);
    AddDevice(parent, root_port, uplink, best);
    AddDevice(parent, fmt::format("0000:{:02x}:00.0", 0x10 + branch), uplink, best);
    AddDevice(parent, fmt::format("0000:{:02x}:{:02x}.{}", 0x50 + branch, gpu / 8, gpu % 8), own,
              port);
  }

  void AddGpu(uint32_t gpu) {
    std::string parent = "../../../devices/pci0000:00";
    if (!config().path_hidden) AddBridges(parent, gpu);
    const std::string entry =
        AddDevice(parent, SimBusId(gpu), {config().generation, config().width},
                  {config().model.generation, 16});
    Write(entry + "/vendor", "0x10de");
    Write(entry + "/class", "0x030200");
    const bool node_known = config().nodes > 1 && !config().misplaced;
    Write(entry + "/numa_node", node_known ? std::to_string(config().NodeOf(gpu)) : "-1");
    if (config().iommu) Write(entry + "/iommu_group/type", "DMA-FQ");
    Write(entry + "/link/l1_aspm", config().aspm ? "1" : "0");
    files_[entry + "/aer_dev_correctable"] = [this, gpu] {
      return fmt::format("BadTLP {0}\nTOTAL_ERR_COR {0}", config().aer_errors * host_->RunsOn(gpu));
    };
    if (!config().has_driver) return;
    links_[entry + "/driver"] = "../../../bus/pci/drivers/nvidia";
    const bool started = config().unlisted_gpu != gpu;
    if (started) Write(fmt::format("{}/msi_irqs/{}", entry, 100 + gpu), "msi");
    Write(fmt::format("/proc/driver/nvidia/gpus/{}/information", SimBusId(gpu)),
          fmt::format("Video BIOS: \t {}\nDevice Minor: \t {}\nGPU Excluded:\t No",
                      started ? "96.00.74.00.01" : "??.??.??.??.??", gpu));
    if (config().mig_gpu == gpu)
      Write(fmt::format("/proc/driver/nvidia/capabilities/gpu{}/mig/gi0/access", gpu), "");
    if (config().hidden_gpu != gpu) Write(fmt::format("/dev/nvidia{}", gpu), "");
  }

  // The other process on a busy GPU. Its user is nobody.
  void AddJob(uint32_t pid) {
    const std::string folder = fmt::format("/proc/{}/", pid);
    Write(folder + "status", "Name:\tpython3\nUid:\t65534\t65534\t65534\t65534");
    Write(folder + "cmdline", fmt::format("/usr/bin/python3{0}train.py{0}--epochs=3{0}", '\0'));
    Write(folder + "cgroup", "0::/system.slice/slurmstepd.scope/job_1234/step_0/user/task_0");
  }

  std::string CpuStatistics() const {
    const auto ticks = static_cast<uint64_t>(host_->Now() * 100);
    const uint32_t busy = config().busy_memory ? host_->threads() - 1 : 0;
    std::string text =
        fmt::format("cpu  {} 0 0 {}", ticks * busy, ticks * (host_->threads() - busy));
    for (uint32_t cpu = 0; cpu < host_->threads(); ++cpu) text += fmt::format("\ncpu{}", cpu);
    return text;
  }

  std::shared_ptr<SimHost> host_;
  std::map<std::string, std::set<std::string>> folders_;
  std::map<std::string, std::function<std::string()>> files_;
  std::map<std::string, std::string> links_;
};

}  // namespace

std::string SimBusId(uint32_t gpu) { return fmt::format("0000:{:02x}:00.0", 0x90 + gpu); }

std::shared_ptr<const SystemFiles> MakeSimFiles(std::shared_ptr<SimHost> host) {
  return std::make_shared<SimFiles>(std::move(host));
}

}  // namespace gpuferry
