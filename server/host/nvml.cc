#include "server/host/nvml.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

#include "common/base/text.h"

namespace gpuferry {
namespace {

// The little of NVML's binary interface that is used, so that no nvml.h is needed to build.
using Handle = void*;
constexpr int kSuccess = 0;
constexpr int kInsufficientSize = 7;
constexpr int kMissing = -1;

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct MemoryInfo {
  unsigned long long total, free, used;
};

struct Utilisation {
  unsigned gpu, memory;
};

constexpr std::array<std::pair<unsigned long long, const char*>, 3> kThrottleReasons = {
    {{0x08, "hardware"}, {0x20 | 0x40, "thermal"}, {0x80, "power-brake"}}};

}  // namespace

class Nvml::Library {
 public:
  // The library is never closed: a hanging call may still be inside it.
  bool Load(const std::string& path) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle_ != nullptr && Call("nvmlInit_v2") == kSuccess;
  }

  std::optional<NvmlInventory> List() const {
    unsigned count = 0;
    if (Call("nvmlDeviceGetCount_v2", &count) != kSuccess) return std::nullopt;
    NvmlInventory inventory{.driver_version = Text("nvmlSystemGetDriverVersion")};
    if (int version = 0; Call("nvmlSystemGetCudaDriverVersion", &version) == kSuccess)
      inventory.cuda_version = version;
    for (unsigned index = 0; index < count; ++index) {
      Handle gpu = nullptr;
      if (Call("nvmlDeviceGetHandleByIndex_v2", index, &gpu) != kSuccess) gpu = nullptr;
      v1::Device& device = inventory.devices.emplace_back(Describe(gpu));
      device.set_index(index);
      unsigned mig = 0;
      unsigned pending = 0;
      if (gpu != nullptr && Call("nvmlDeviceGetMigMode", gpu, &mig, &pending) == kSuccess &&
          mig != 0) {
        inventory.partitioned.push_back(device.uuid());
      }
    }
    return inventory;
  }

  GpuActivity ReadActivity(const std::string& uuid) const {
    GpuActivity activity;
    Handle gpu = Find(uuid);
    if (gpu == nullptr) return activity;
    // Only the count is used, but without room for the records some drivers pad it. Each record has
    // more room than any version needs: those of _v3 changed size between drivers.
    constexpr unsigned kRoom = 256;
    std::vector<std::array<uint64_t, 8>> records(kRoom);
    for (const char* name :
         {"nvmlDeviceGetComputeRunningProcesses_v2", "nvmlDeviceGetComputeRunningProcesses_v3",
          "nvmlDeviceGetComputeRunningProcesses"}) {
      unsigned count = kRoom;
      const int result = Call(name, gpu, &count, static_cast<void*>(records.data()));
      if (result == kSuccess || result == kInsufficientSize) activity.compute_processes = count;
      if (result != kMissing) break;
    }
    if (Utilisation use{}; Call("nvmlDeviceGetUtilizationRates", gpu, &use) == kSuccess) {
      activity.utilisation_percent = use.gpu;
    }
    return activity;
  }

  v1::Device ReadState(const std::string& uuid) const {
    v1::Device state;
    Handle gpu = Find(uuid);
    if (gpu == nullptr) return state;
    if (const auto value = Positive("nvmlDeviceGetCurrPcieLinkGeneration", gpu))
      state.mutable_link()->set_generation(*value);
    if (const auto value = Positive("nvmlDeviceGetCurrPcieLinkWidth", gpu))
      state.mutable_link()->set_width(*value);
    if (unsigned replays = 0; Call("nvmlDeviceGetPcieReplayCounter", gpu, &replays) == kSuccess)
      state.set_pcie_replays(replays);
    unsigned long long reasons = 0;
    if (Call("nvmlDeviceGetCurrentClocksEventReasons", gpu, &reasons) == kMissing) {
      Call("nvmlDeviceGetCurrentClocksThrottleReasons", gpu, &reasons);
    }
    for (const auto& [bits, name] : kThrottleReasons) {
      if ((reasons & bits) != 0) state.add_throttling(name);
    }
    return state;
  }

  std::atomic<bool> given_up = false;

 private:
  template <typename... Args>
  int Call(const char* name, Args... args) const {
    auto* function = reinterpret_cast<int (*)(Args...)>(dlsym(handle_, name));
    return function == nullptr ? kMissing : function(args...);
  }

  template <typename... Args>
  std::optional<std::string> Text(const char* name, Args... args) const {
    std::array<char, 97> text{};
    if (Call(name, args..., text.data(), 96U) != kSuccess) return std::nullopt;
    return CleanUtf8(text.data());
  }

  std::optional<unsigned> Positive(const char* name, Handle gpu) const {
    unsigned value = 0;
    if (Call(name, gpu, &value) != kSuccess || value == 0 || value > 1024) return std::nullopt;
    return value;
  }

  Handle Find(const std::string& uuid) const {
    Handle gpu = nullptr;
    return Call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &gpu) == kSuccess ? gpu : nullptr;
  }

  v1::Device Describe(Handle gpu) const {
    v1::Device device;
    if (gpu != nullptr) device.set_uuid(Text("nvmlDeviceGetUUID", gpu).value_or(""));
    if (device.uuid().empty()) {
      device.set_name("unknown");
      device.set_problem(
          "the driver cannot reach this GPU\nhint: look for Xid errors in dmesg; it may have "
          "fallen off the bus");
      return device;
    }
    device.set_name(Text("nvmlDeviceGetName", gpu).value_or("unknown"));
    if (MemoryInfo memory{}; Call("nvmlDeviceGetMemoryInfo", gpu, &memory) == kSuccess)
      device.set_memory_bytes(memory.total);
    if (PciInfo pci{}; Call("nvmlDeviceGetPciInfo_v3", gpu, &pci) == kSuccess) {
      device.set_pci_bus_id(fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device));
    }
    int major = 0;
    int minor = 0;
    if (Call("nvmlDeviceGetCudaComputeCapability", gpu, &major, &minor) == kSuccess) {
      device.set_compute_capability(fmt::format("{}.{}", major, minor));
    }
    if (const auto value = Positive("nvmlDeviceGetMaxPcieLinkGeneration", gpu))
      device.mutable_max_link()->set_generation(*value);
    if (const auto value = Positive("nvmlDeviceGetMaxPcieLinkWidth", gpu))
      device.mutable_max_link()->set_width(*value);
    return device;
  }

  void* handle_ = nullptr;
};

template <typename Result, typename Call>
Result Nvml::Guarded(std::chrono::milliseconds patience, const Call& call) const {
  if (library_->given_up) return {};
  std::packaged_task<Result()> task([library = library_, call] { return call(*library); });
  std::future<Result> result = task.get_future();
  std::thread thread(std::move(task));
  if (result.wait_for(patience) == std::future_status::ready) {
    thread.join();
    return result.get();
  }
  library_->given_up = true;
  thread.detach();
  return {};
}

Nvml::Nvml(const std::string& library, std::chrono::milliseconds patience)
    : library_(std::make_shared<Library>()), patience_(patience) {
  // Starting wakes every GPU, which takes seconds each without persistence mode.
  if (!Guarded<bool>(10 * patience_, [library](Library& nvml) { return nvml.Load(library); }))
    library_->given_up = true;
}

std::optional<NvmlInventory> Nvml::List() const {
  return Guarded<std::optional<NvmlInventory>>(10 * patience_,
                                               [](Library& nvml) { return nvml.List(); });
}

GpuActivity Nvml::ReadActivity(const std::string& uuid) const {
  return Guarded<GpuActivity>(patience_, [uuid](Library& nvml) { return nvml.ReadActivity(uuid); });
}

v1::Device Nvml::ReadState(const std::string& uuid) const {
  return Guarded<v1::Device>(patience_, [uuid](Library& nvml) { return nvml.ReadState(uuid); });
}

}  // namespace gpuferry
