#include "server/host/nvml.h"

#include <dlfcn.h>
#include <nvml.h>

#include <array>
#include <atomic>
#include <cstring>
#include <future>
#include <thread>

#include "common/base/text.h"
#include "common/model/errors.h"

namespace gpuferry {
namespace {

// The function of that name, with the type that nvml.h gives it.
#define NVML(function) Symbol<decltype(function)>(#function)

constexpr std::array<std::pair<unsigned long long, const char*>, 3> kThrottleReasons = {{
    {nvmlClocksThrottleReasonHwSlowdown, "hardware"},
    {nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown,
     "thermal"},
    {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power-brake"},
}};

// A function of the library, which an older or newer driver may lack.
template <typename Signature>
struct Function {
  Signature* address;

  template <typename... Args>
  nvmlReturn_t operator()(Args... args) const {
    return address == nullptr ? NVML_ERROR_FUNCTION_NOT_FOUND : address(args...);
  }
};

template <typename Signature, typename... Args>
std::optional<std::string> Text(Function<Signature> function, Args... args) {
  constexpr unsigned kRoom = NVML_DEVICE_UUID_V2_BUFFER_SIZE;
  std::array<char, kRoom + 1> text{};
  if (function(args..., text.data(), kRoom) != NVML_SUCCESS) return std::nullopt;
  return CleanUtf8(text.data());
}

template <typename Signature>
std::optional<unsigned> Positive(Function<Signature> function, nvmlDevice_t gpu) {
  unsigned value = 0;
  if (function(gpu, &value) != NVML_SUCCESS || value == 0 || value > 1024) return std::nullopt;
  return value;
}

}  // namespace

class Nvml::Library {
 public:
  // The library is never closed: a hanging call may still be inside it.
  bool Load(const std::string& path) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle_ != nullptr && NVML(nvmlInit_v2)() == NVML_SUCCESS;
  }

  std::optional<NvmlInventory> List() const {
    unsigned count = 0;
    if (NVML(nvmlDeviceGetCount_v2)(&count) != NVML_SUCCESS) return std::nullopt;
    NvmlInventory inventory{.driver_version = Text(NVML(nvmlSystemGetDriverVersion))};
    if (int version = 0; NVML(nvmlSystemGetCudaDriverVersion)(&version) == NVML_SUCCESS)
      inventory.cuda_version = version;
    for (unsigned index = 0; index < count; ++index) {
      nvmlDevice_t gpu = nullptr;
      if (NVML(nvmlDeviceGetHandleByIndex_v2)(index, &gpu) != NVML_SUCCESS) gpu = nullptr;
      v1::Device& device = inventory.devices.emplace_back(Describe(gpu));
      device.set_index(index);
      unsigned mig = 0;
      unsigned pending = 0;
      if (gpu != nullptr && NVML(nvmlDeviceGetMigMode)(gpu, &mig, &pending) == NVML_SUCCESS &&
          mig != 0) {
        inventory.partitioned.push_back(device.uuid());
      }
    }
    return inventory;
  }

  GpuActivity ReadActivity(const std::string& uuid) const {
    GpuActivity activity;
    nvmlDevice_t gpu = Find(uuid);
    if (gpu == nullptr) return activity;
    activity.compute_processes = CountProcesses(gpu);
    if (nvmlUtilization_t use{}; NVML(nvmlDeviceGetUtilizationRates)(gpu, &use) == NVML_SUCCESS) {
      activity.utilisation_percent = use.gpu;
    }
    return activity;
  }

  v1::Device ReadState(const std::string& uuid) const {
    v1::Device state;
    nvmlDevice_t gpu = Find(uuid);
    if (gpu == nullptr) return state;
    if (const auto value = Positive(NVML(nvmlDeviceGetCurrPcieLinkGeneration), gpu))
      state.mutable_link()->set_generation(*value);
    if (const auto value = Positive(NVML(nvmlDeviceGetCurrPcieLinkWidth), gpu))
      state.mutable_link()->set_width(*value);
    if (unsigned replays = 0; NVML(nvmlDeviceGetPcieReplayCounter)(gpu, &replays) == NVML_SUCCESS)
      state.set_pcie_replays(replays);
    unsigned long long reasons = 0;
    // CUDA 12.2 renamed this function, so neither name is good in every nvml.h.
    using ReadReasons = nvmlReturn_t(nvmlDevice_t, unsigned long long*);
    if (Symbol<ReadReasons>("nvmlDeviceGetCurrentClocksEventReasons")(gpu, &reasons) ==
        NVML_ERROR_FUNCTION_NOT_FOUND) {
      Symbol<ReadReasons>("nvmlDeviceGetCurrentClocksThrottleReasons")(gpu, &reasons);
    }
    for (const auto& [bits, name] : kThrottleReasons) {
      if ((reasons & bits) != 0) state.add_throttling(name);
    }
    return state;
  }

  std::atomic<bool> timed_out = false;

 private:
  template <typename Signature>
  Function<Signature> Symbol(const char* name) const {
    return {reinterpret_cast<Signature*>(dlsym(handle_, name))};
  }

  std::optional<uint32_t> CountProcesses(nvmlDevice_t gpu) const {
    // Only the count is used, but some drivers pad it unless there is room for the records. The
    // records of _v3 changed size between drivers, so there is room for more than any version
    // needs.
    constexpr unsigned kRoom = 256;
    std::vector<nvmlProcessInfo_t> records(size_t{4} * kRoom);
    // Which versions nvml.h declares depends on its age.
    using ListProcesses = nvmlReturn_t(nvmlDevice_t, unsigned*, nvmlProcessInfo_t*);
    for (const char* name :
         {"nvmlDeviceGetComputeRunningProcesses_v2", "nvmlDeviceGetComputeRunningProcesses_v3",
          "nvmlDeviceGetComputeRunningProcesses"}) {
      unsigned count = kRoom;
      const nvmlReturn_t result = Symbol<ListProcesses>(name)(gpu, &count, records.data());
      if (result == NVML_SUCCESS || result == NVML_ERROR_INSUFFICIENT_SIZE) return count;
      if (result != NVML_ERROR_FUNCTION_NOT_FOUND) break;
    }
    return std::nullopt;
  }

  nvmlDevice_t Find(const std::string& uuid) const {
    nvmlDevice_t gpu = nullptr;
    return NVML(nvmlDeviceGetHandleByUUID)(uuid.c_str(), &gpu) == NVML_SUCCESS ? gpu : nullptr;
  }

  v1::Device Describe(nvmlDevice_t gpu) const {
    v1::Device device;
    if (gpu != nullptr) device.set_uuid(Text(NVML(nvmlDeviceGetUUID), gpu).value_or(""));
    if (device.uuid().empty()) {
      device.set_name("unknown");
      SetProblem(Failure(v1::ERROR_REASON_GPU_LOST, "the driver cannot reach this GPU",
                         "look for Xid errors in dmesg; it may have fallen off the bus"),
                 device);
      return device;
    }
    device.set_name(Text(NVML(nvmlDeviceGetName), gpu).value_or("unknown"));
    if (nvmlMemory_t memory{}; NVML(nvmlDeviceGetMemoryInfo)(gpu, &memory) == NVML_SUCCESS)
      device.set_memory_bytes(memory.total);
    if (nvmlPciInfo_t pci{}; NVML(nvmlDeviceGetPciInfo_v3)(gpu, &pci) == NVML_SUCCESS) {
      device.set_pci_bus_id(fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device));
    }
    int major = 0;
    int minor = 0;
    if (NVML(nvmlDeviceGetCudaComputeCapability)(gpu, &major, &minor) == NVML_SUCCESS) {
      device.set_compute_capability(fmt::format("{}.{}", major, minor));
    }
    if (const auto value = Positive(NVML(nvmlDeviceGetMaxPcieLinkGeneration), gpu))
      device.mutable_max_link()->set_generation(*value);
    if (const auto value = Positive(NVML(nvmlDeviceGetMaxPcieLinkWidth), gpu))
      device.mutable_max_link()->set_width(*value);
    return device;
  }

  void* handle_ = nullptr;
};

template <typename Result, typename Call>
Result Nvml::CallWithTimeout(std::chrono::milliseconds timeout, const Call& call) const {
  if (library_->timed_out) return {};
  std::packaged_task<Result()> task([library = library_, call] { return call(*library); });
  std::future<Result> result = task.get_future();
  std::thread thread(std::move(task));
  if (result.wait_for(timeout) == std::future_status::ready) {
    thread.join();
    return result.get();
  }
  library_->timed_out = true;
  thread.detach();
  return {};
}

Nvml::Nvml(const std::string& library, std::chrono::milliseconds timeout)
    : library_(std::make_shared<Library>()), timeout_(timeout) {
  // nvmlInit wakes every GPU, which takes seconds each without persistence mode.
  if (!CallWithTimeout<bool>(10 * timeout_,
                             [library](Library& nvml) { return nvml.Load(library); }))
    library_->timed_out = true;
}

std::optional<NvmlInventory> Nvml::List() const {
  return CallWithTimeout<std::optional<NvmlInventory>>(10 * timeout_,
                                                       [](Library& nvml) { return nvml.List(); });
}

GpuActivity Nvml::ReadActivity(const std::string& uuid) const {
  return CallWithTimeout<GpuActivity>(timeout_,
                                      [uuid](Library& nvml) { return nvml.ReadActivity(uuid); });
}

v1::Device Nvml::ReadState(const std::string& uuid) const {
  return CallWithTimeout<v1::Device>(timeout_,
                                     [uuid](Library& nvml) { return nvml.ReadState(uuid); });
}

}  // namespace gpuferry
