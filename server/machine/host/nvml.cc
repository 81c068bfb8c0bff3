#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <future>
#include <thread>

#include "lib/base/text.h"
#include "server/machine/host/nvml_calls.h"

namespace gpuferry {
namespace {

constexpr std::array<std::pair<unsigned long long, const char*>, 3> kThrottleReasons = {{
    {nvmlClocksThrottleReasonHwSlowdown, "hardware"},
    {nvmlClocksThrottleReasonSwThermalSlowdown | nvmlClocksThrottleReasonHwThermalSlowdown,
     "thermal"},
    {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power-brake"},
}};

template <typename Signature, typename... Args>
std::optional<std::string> Text(NvmlFunction<Signature> function, Args... args) {
  constexpr unsigned kRoom = 256;
  std::array<char, kRoom + 1> text{};
  if (function(args..., text.data(), kRoom) != NVML_SUCCESS) return std::nullopt;
  return CleanUtf8(text.data());
}

template <typename Signature>
std::optional<unsigned> Positive(NvmlFunction<Signature> function, nvmlDevice_t gpu) {
  unsigned value = 0;
  if (function(gpu, &value) != NVML_SUCCESS || value == 0 || value > 1024) return std::nullopt;
  return value;
}

class Library : public NvmlTrafficCalls {
 public:
  std::optional<NvmlInventory> List() const {
    unsigned count = 0;
    if (NVML(nvmlDeviceGetCount_v2)(&count) != NVML_SUCCESS) return std::nullopt;
    NvmlInventory inventory{.driver_version = Text(NVML(nvmlSystemGetDriverVersion))};
    if (int version = 0; NVML(nvmlSystemGetCudaDriverVersion)(&version) == NVML_SUCCESS)
      inventory.cuda_version = version;
    for (unsigned index = 0; index < count; ++index) inventory.gpus.push_back(Describe(index));
    return inventory;
  }

  GpuActivity ReadActivity(const std::string& uuid, bool with_load) const {
    nvmlDevice_t gpu = Find(uuid);
    if (gpu == nullptr) return {};
    if (IsInMigMode(gpu)) return ReadInstances(gpu);
    GpuActivity activity = ReadHolders(gpu, "");
    if (nvmlUtilization_t use{};
        with_load && NVML(nvmlDeviceGetUtilizationRates)(gpu, &use) == NVML_SUCCESS)
      activity.utilisation_percent = use.gpu;
    return activity;
  }

  bool IsEmptyWhenIdle(const std::string& uuid) const {
    nvmlDevice_t gpu = Find(uuid);
    if (gpu == nullptr) return false;
    // A vGPU's host holds memory, and so does a desktop.
    nvmlGpuVirtualizationMode_t mode = NVML_GPU_VIRTUALIZATION_MODE_NONE;
    NVML(nvmlDeviceGetVirtualizationMode)(gpu, &mode);
    nvmlEnableState_t display = NVML_FEATURE_DISABLED;
    NVML(nvmlDeviceGetDisplayActive)(gpu, &display);
    // Where the GPU's memory is a NUMA node, as on Grace Hopper, Linux's page cache can fill it.
    unsigned node = 0;
    const bool is_node = Symbol<ReadNumber>("nvmlDeviceGetNumaNodeId")(gpu, &node) == NVML_SUCCESS;
    const std::vector<nvmlDevice_t> instances = MigInstances(gpu);
    return mode <= NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH && display == NVML_FEATURE_DISABLED &&
           !is_node && UsedBeyondReserve(instances.empty() ? gpu : instances.front());
  }

  v1::Link ReadLink(const std::string& uuid) const {
    v1::Link link;
    nvmlDevice_t gpu = Find(uuid);
    if (gpu == nullptr) return link;
    if (const auto value = Positive(NVML(nvmlDeviceGetCurrPcieLinkGeneration), gpu))
      link.set_generation(*value);
    if (const auto value = Positive(NVML(nvmlDeviceGetCurrPcieLinkWidth), gpu))
      link.set_width(*value);
    return link;
  }

  v1::Device ReadState(const std::string& uuid) const {
    v1::Device state;
    nvmlDevice_t gpu = Find(uuid);
    if (gpu == nullptr) return state;
    if (const v1::Link link = ReadLink(uuid); link.has_generation() || link.has_width())
      *state.mutable_link() = link;
    if (unsigned replays = 0; NVML(nvmlDeviceGetPcieReplayCounter)(gpu, &replays) == NVML_SUCCESS)
      state.set_pcie_replays(replays);
    unsigned long long reasons = ThrottleReasons(gpu);
    // A change of clocks also shows as hardware slowdown, but only for a moment.
    for (int readings = 1; readings < 5 && (reasons & nvmlClocksThrottleReasonHwSlowdown) != 0;
         ++readings) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      reasons = ThrottleReasons(gpu);
    }
    for (const auto& [bits, name] : kThrottleReasons) {
      if ((reasons & bits) != 0) state.add_throttling(name);
    }
    return state;
  }

 private:
  // The type of some functions that an older nvml.h lacks.
  using ReadNumber = nvmlReturn_t(nvmlDevice_t, unsigned*);
  using Records = std::vector<nvmlProcessInfo_t>;

  // Which versions of these functions nvml.h declares depends on its age, so they go by name.
  std::optional<Records> ListRecords(nvmlDevice_t gpu, std::string_view kind) const {
    // The records of _v3 changed size between drivers, so _v2 comes first, and there is room for
    // more than any version needs.
    constexpr unsigned kRoom = 256;
    Records records(size_t{4} * kRoom);
    using Call = nvmlReturn_t(nvmlDevice_t, unsigned*, nvmlProcessInfo_t*);
    for (const char* version : {"_v2", "_v3", ""}) {
      const std::string name = fmt::format("nvmlDeviceGet{}RunningProcesses{}", kind, version);
      unsigned count = kRoom;
      const nvmlReturn_t result = Symbol<Call>(name.c_str())(gpu, &count, records.data());
      if (result == NVML_ERROR_FUNCTION_NOT_FOUND) continue;
      if (result != NVML_SUCCESS && result != NVML_ERROR_INSUFFICIENT_SIZE) break;
      records.resize(std::min(count, kRoom));
      return records;
    }
    return std::nullopt;
  }

  std::optional<Records> ListComputeRecords(nvmlDevice_t gpu) const {
    std::optional<Records> records = ListRecords(gpu, "Compute");
    if (!records) return records;
    for (const nvmlProcessInfo_t& client : ListRecords(gpu, "MPSCompute").value_or(Records())) {
      if (std::ranges::count(*records, client.pid, &nvmlProcessInfo_t::pid) == 0)
        records->push_back(client);
    }
    return records;
  }

  std::vector<GpuProcess> NamesOf(const Records& records, const std::string& mig_instance) const {
    std::vector<GpuProcess> processes;
    processes.reserve(records.size());
    for (const nvmlProcessInfo_t& record : records)
      processes.push_back({Text(NVML(nvmlSystemGetProcessName), record.pid).value_or(""),
                           mig_instance, record.pid});
    return processes;
  }

  std::optional<uint64_t> MemoryOf(const Records& compute, nvmlDevice_t gpu) const {
    uint64_t total = 0;
    for (const Records& records : {compute, ListRecords(gpu, "Graphics").value_or(Records())}) {
      for (const nvmlProcessInfo_t& record : records) {
        if (record.usedGpuMemory == static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE))
          return std::nullopt;
        total += record.usedGpuMemory;
      }
    }
    return total;
  }

  // The processes and memory of a whole GPU, or of a MIG instance.
  GpuActivity ReadHolders(nvmlDevice_t gpu, const std::string& mig_instance) const {
    // Read first, so that a process which starts meanwhile is listed and not unaccounted for.
    GpuActivity activity{.used_memory_bytes = UsedMemory(gpu)};
    if (const std::optional<Records> records = ListComputeRecords(gpu)) {
      activity.processes = NamesOf(*records, mig_instance);
      activity.listed_memory_bytes = MemoryOf(*records, gpu);
    }
    return activity;
  }

  // In MIG mode, the parent's handle tells an unprivileged caller nothing.
  GpuActivity ReadInstances(nvmlDevice_t gpu) const {
    GpuActivity fullest;
    std::vector<GpuProcess> all;
    const std::vector<nvmlDevice_t> instances = MigInstances(gpu);
    bool all_answered = !instances.empty();
    for (nvmlDevice_t instance : instances) {
      const GpuActivity one =
          ReadHolders(instance, Text(NVML(nvmlDeviceGetUUID), instance).value_or(""));
      all_answered = all_answered && one.processes;
      if (one.processes) std::ranges::copy(*one.processes, std::back_inserter(all));
      if (one.UnlistedBytes() > fullest.UnlistedBytes()) fullest = one;
    }
    fullest.processes = all_answered || !all.empty() ? std::optional(all) : std::nullopt;
    return fullest;
  }

  unsigned long long ThrottleReasons(nvmlDevice_t gpu) const {
    unsigned long long reasons = 0;
    // CUDA 12.2 renamed this function, so neither name is good in every nvml.h.
    using ReadReasons = nvmlReturn_t(nvmlDevice_t, unsigned long long*);
    if (Symbol<ReadReasons>("nvmlDeviceGetCurrentClocksEventReasons")(gpu, &reasons) ==
        NVML_ERROR_FUNCTION_NOT_FOUND) {
      Symbol<ReadReasons>("nvmlDeviceGetCurrentClocksThrottleReasons")(gpu, &reasons);
    }
    return reasons;
  }

  bool IsInMigMode(nvmlDevice_t gpu) const {
    unsigned mode = 0;
    unsigned pending = 0;
    return NVML(nvmlDeviceGetMigMode)(gpu, &mode, &pending) == NVML_SUCCESS && mode != 0;
  }

  std::vector<nvmlDevice_t> MigInstances(nvmlDevice_t gpu) const {
    std::vector<nvmlDevice_t> instances;
    const unsigned slots = Positive(NVML(nvmlDeviceGetMaxMigDeviceCount), gpu).value_or(0);
    for (unsigned slot = 0; slot < slots; ++slot) {
      if (nvmlDevice_t instance = nullptr;
          NVML(nvmlDeviceGetMigDeviceHandleByIndex)(gpu, slot, &instance) == NVML_SUCCESS) {
        instances.push_back(instance);
      }
    }
    return instances;
  }

  std::optional<uint64_t> UsedBeyondReserve([[maybe_unused]] nvmlDevice_t gpu) const {
#ifdef nvmlMemory_v2
    if (nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
        NVML(nvmlDeviceGetMemoryInfo_v2)(gpu, &memory) == NVML_SUCCESS) {
      return memory.used;
    }
#endif
    return std::nullopt;
  }

  std::optional<uint64_t> UsedMemory(nvmlDevice_t gpu) const {
    if (const std::optional<uint64_t> used = UsedBeyondReserve(gpu)) return used;
    // The first version may count the driver's own reserve as used.
    nvmlMemory_t memory{};
    if (NVML(nvmlDeviceGetMemoryInfo)(gpu, &memory) != NVML_SUCCESS) return std::nullopt;
    return memory.used;
  }

  std::optional<bool> IsConfidential() const {
    // nvmlSystemConfComputeSettings_v1_t, which nvml.h lacks before CUDA 12.4. Only it shows
    // Protected PCIe, the mode of eight GPUs together, in which `feature` is off.
    struct Settings {
      unsigned version;
      unsigned environment;
      unsigned feature;
      unsigned developer_tools;
      unsigned multi_gpu_mode;
    } settings{.version = sizeof(Settings) | 1U << 24};
    constexpr unsigned kProtectedPcie = 1;
    if (Symbol<nvmlReturn_t(Settings*)>("nvmlSystemGetConfComputeSettings")(&settings) ==
        NVML_SUCCESS) {
      return settings.feature != 0 || settings.multi_gpu_mode == kProtectedPcie;
    }
    // nvmlConfComputeSystemState_t, which nvml.h lacks before CUDA 12.2.
    struct State {
      unsigned environment;
      unsigned feature;
      unsigned developer_tools;
    } state{};
    if (Symbol<nvmlReturn_t(State*)>("nvmlSystemGetConfComputeState")(&state) != NVML_SUCCESS)
      return std::nullopt;
    return state.feature != 0;
  }

  NvmlGpu Describe(unsigned index) const {
    nvmlDevice_t gpu = nullptr;
    const nvmlReturn_t result = NVML(nvmlDeviceGetHandleByIndex_v2)(index, &gpu);
    if (result == NVML_ERROR_NO_PERMISSION) return {NvmlGpu::Access::kDenied};
    const std::string uuid =
        result == NVML_SUCCESS ? Text(NVML(nvmlDeviceGetUUID), gpu).value_or("") : "";
    if (uuid.empty()) return {NvmlGpu::Access::kLost};

    NvmlGpu described{.device = Identify(gpu), .mig_mode = IsInMigMode(gpu)};
    v1::Device& device = described.device;
    device.set_uuid(uuid);
    described.card_generation =
        Positive(Symbol<ReadNumber>("nvmlDeviceGetGpuMaxPcieLinkGeneration"), gpu);
    if (nvmlComputeMode_t mode{}; NVML(nvmlDeviceGetComputeMode)(gpu, &mode) == NVML_SUCCESS) {
      device.set_exclusive_process(mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
      described.compute_prohibited = mode == NVML_COMPUTEMODE_PROHIBITED;
    }
    if (const std::optional<bool> on = IsConfidential()) device.set_confidential_computing(*on);
    if (!described.mig_mode) return described;
    for (nvmlDevice_t instance : MigInstances(gpu))
      device.add_mig_instances(Text(NVML(nvmlDeviceGetUUID), instance).value_or("unknown"));
    return described;
  }

  v1::Device Identify(nvmlDevice_t gpu) const {
    v1::Device device;
    if (const auto text = Text(NVML(nvmlDeviceGetSerial), gpu)) device.set_serial(*text);
    if (const auto text = Text(NVML(nvmlDeviceGetVbiosVersion), gpu))
      device.set_vbios_version(*text);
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
};

class LoadedNvml final : public Nvml {
 public:
  explicit LoadedNvml(std::chrono::milliseconds timeout) : timeout_(timeout) {}

  // nvmlInit wakes every GPU, which takes seconds each without persistence mode.
  bool Load(const std::string& path) {
    return CallWithTimeout(10 * timeout_, [path](Library& nvml) { return nvml.Load(path); });
  }

  bool Answers() const override { return !is_overdue_ || !is_overdue_(); }

  std::optional<NvmlInventory> List() const override {
    return CallWithTimeout(10 * timeout_, [](Library& nvml) { return nvml.List(); });
  }

  GpuActivity ReadActivity(const v1::Device& device, bool with_load) const override {
    return CallWithTimeout(timeout_, [uuid = device.uuid(), with_load](Library& nvml) {
      return nvml.ReadActivity(uuid, with_load);
    });
  }

  bool IsEmptyWhenIdle(const std::string& uuid) const override {
    return CallWithTimeout(timeout_, [uuid](Library& nvml) { return nvml.IsEmptyWhenIdle(uuid); });
  }

  v1::Device ReadState(const std::string& uuid) const override {
    return CallWithTimeout(timeout_, [uuid](Library& nvml) { return nvml.ReadState(uuid); });
  }

  v1::Link ReadLink(const std::string& uuid) const override {
    return CallWithTimeout(timeout_, [uuid](Library& nvml) { return nvml.ReadLink(uuid); });
  }

  bool StartGpm(const std::string& uuid) const override {
    return CallWithTimeout(timeout_, [uuid](Library& nvml) { return nvml.StartGpm(uuid); });
  }

  std::optional<GpmReading> ReadGpm(const std::string& uuid) const override {
    return CallWithTimeout(timeout_, [uuid](Library& nvml) { return nvml.ReadGpm(uuid); });
  }

  std::optional<TwoWay> ReadByteCounters(const std::string& uuid) const override {
    return CallWithTimeout(timeout_, [uuid](Library& nvml) { return nvml.ReadByteCounters(uuid); });
  }

  std::optional<double> ReadWindow(const std::string& uuid, bool h2d) const override {
    return CallWithTimeout(timeout_, [=](Library& nvml) { return nvml.ReadWindow(uuid, h2d); });
  }

 private:
  template <typename Call, typename Result = std::invoke_result_t<Call, Library&>>
  Result CallWithTimeout(std::chrono::milliseconds timeout, const Call& call) const {
    if (!Answers()) return {};
    std::packaged_task<Result()> task([library = library_, call] { return call(*library); });
    const std::shared_future<Result> result = task.get_future();
    std::thread thread(std::move(task));
    if (result.wait_for(timeout) == std::future_status::ready) {
      thread.join();
      return result.get();
    }
    thread.detach();
    is_overdue_ = [result] {
      return result.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    };
    return {};
  }

  std::shared_ptr<Library> library_ = std::make_shared<Library>();
  std::chrono::milliseconds timeout_;
  // Whether the last call that timed out has still not returned.
  mutable std::function<bool()> is_overdue_;
};

}  // namespace

std::unique_ptr<Nvml> LoadNvml(const std::string& library, std::chrono::milliseconds timeout) {
  auto nvml = std::make_unique<LoadedNvml>(timeout);
  if (!nvml->Load(library)) return std::make_unique<Nvml>();
  return nvml;
}

}  // namespace gpuferry
