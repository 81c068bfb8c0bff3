// A fake libnvidia-ml. It lacks nvmlDeviceGetMaxPcieLinkWidth, as a driver may lack any function.

#include "tests/support/fake_nvml.h"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

struct nvmlDevice_st {
  unsigned index;
};

namespace {

nvmlDevice_st devices[] = {{0}, {1}};
nvmlDevice_st instance = {2};
constexpr unsigned kMpsServerPid = 7;

template <typename Value>
nvmlReturn_t Give(Value* to, Value value) {
  *to = value;
  return NVML_SUCCESS;
}

nvmlReturn_t GiveText(char* to, unsigned room, const char* text) {
  return std::snprintf(to, room, "%s", text) < 0 ? NVML_ERROR_UNKNOWN : NVML_SUCCESS;
}

}  // namespace

extern "C" {

NvmlState nvml_state;

nvmlReturn_t nvmlInit_v2() { return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) { return Give(count, nvml_state.gpus); }
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int* version) {
  return Give(version, nvml_state.cuda_version);
}
nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned room) {
  return GiveText(text, room, "535.54");
}
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* gpu) {
  if (index == 1 && nvml_state.second_is_denied) return NVML_ERROR_NO_PERMISSION;
  return index == 1 && nvml_state.second_is_lost ? NVML_ERROR_GPU_IS_LOST
                                                 : Give(gpu, &devices[index]);
}
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* gpu) {
  return Give(gpu, &devices[std::strcmp(uuid, "GPU-a") == 0 ? 0 : 1]);
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t gpu, char* text, unsigned room) {
  if (gpu == &instance) return GiveText(text, room, "MIG-a");
  return GiveText(text, room, gpu->index == 0 ? "GPU-a" : "GPU-b");
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t /*gpu*/, char* text, unsigned room) {
  return GiveText(text, room, "Card \xFF");
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t gpu, nvmlPciInfo_t* pci) {
  return Give(&pci->bus, gpu->index + 1);
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t /*gpu*/, int* major, int* minor) {
  *major = 7;
  return Give(minor, 0);
}
nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t gpu, unsigned* mode, unsigned* /*pending*/) {
  return Give(mode, nvml_state.mig && gpu->index == 0 ? 1U : 0U);
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t /*gpu*/, unsigned* count) {
  return Give(count, 7U);
}
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t /*gpu*/, unsigned index,
                                                 nvmlDevice_t* found) {
  return index == 3 ? Give(found, &instance) : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t /*gpu*/, char* text, unsigned room) {
  return GiveText(text, room, "1234");
}
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t /*gpu*/, char* text, unsigned room) {
  return GiveText(text, room, "88.00");
}
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t gpu, nvmlComputeMode_t* mode) {
  return Give(mode, static_cast<nvmlComputeMode_t>(gpu->index == 0 ? nvml_state.compute_mode : 0));
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t /*gpu*/, nvmlMemory_t* memory) {
  return Give(&memory->used, nvml_state.used_bytes);
}
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t /*gpu*/, nvmlMemory_v2_t* memory) {
  return nvml_state.counts_reserve ? NVML_ERROR_FUNCTION_NOT_FOUND
                                   : Give(&memory->used, nvml_state.used_bytes);
}
nvmlReturn_t nvmlDeviceGetVirtualizationMode(nvmlDevice_t /*gpu*/,
                                             nvmlGpuVirtualizationMode_t* mode) {
  return Give(mode, nvml_state.vgpu ? NVML_GPU_VIRTUALIZATION_MODE_VGPU
                                    : NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH);
}
nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t /*gpu*/, nvmlEnableState_t* active) {
  return Give(active, nvml_state.display ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
}
// These four have other names in C++, since only a newer nvml.h declares them.
nvmlReturn_t GetNode(nvmlDevice_t gpu, unsigned* node) __asm__("nvmlDeviceGetNumaNodeId");
nvmlReturn_t GetNode(nvmlDevice_t /*gpu*/, unsigned* node) {
  return nvml_state.numa_node ? Give(node, 1U) : NVML_ERROR_NOT_SUPPORTED;
}
nvmlReturn_t GetCardGeneration(nvmlDevice_t gpu,
                               unsigned* value) __asm__("nvmlDeviceGetGpuMaxPcieLinkGeneration");
nvmlReturn_t GetCardGeneration(nvmlDevice_t /*gpu*/, unsigned* value) { return Give(value, 5U); }
nvmlReturn_t GetConfComputeSettings(unsigned* fields) __asm__("nvmlSystemGetConfComputeSettings");
nvmlReturn_t GetConfComputeSettings(unsigned* fields) {
  if (!nvml_state.has_confidential_settings) return NVML_ERROR_FUNCTION_NOT_FOUND;
  if (fields[0] != 0x1000014) return NVML_ERROR_INVALID_ARGUMENT;
  fields[2] = nvml_state.confidential ? 1 : 0;
  return Give(&fields[4], nvml_state.protected_pcie ? 1U : 0U);
}
nvmlReturn_t GetConfComputeState(unsigned* fields) __asm__("nvmlSystemGetConfComputeState");
nvmlReturn_t GetConfComputeState(unsigned* fields) {
  return Give(&fields[1], nvml_state.confidential ? 1U : 0U);
}
nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char* text, unsigned room) {
  return pid == kMpsServerPid ? GiveText(text, room, "/usr/bin/nvidia-cuda-mps-server")
                              : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t /*gpu*/, unsigned* value) {
  return Give(value, nvml_state.max_generation);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t /*gpu*/, unsigned* value) {
  while (nvml_state.hanging) usleep(1000);
  return nvml_state.link_supported ? Give(value, nvml_state.generation) : NVML_ERROR_NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t /*gpu*/, unsigned* value) {
  return nvml_state.link_supported ? Give(value, 16U) : NVML_ERROR_NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t /*gpu*/, unsigned* value) {
  return nvml_state.link_supported ? Give(value, nvml_state.replays) : NVML_ERROR_NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t /*gpu*/,
                                                       unsigned long long* reasons) {
  if (nvml_state.slowdown_readings == 0) return Give(reasons, nvml_state.throttle_reasons);
  --nvml_state.slowdown_readings;
  return Give(reasons, nvml_state.throttle_reasons | nvmlClocksThrottleReasonHwSlowdown);
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t /*gpu*/, nvmlUtilization_t* rates) {
  return Give(&rates->gpu, nvml_state.utilisation);
}
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t gpu, unsigned* count,
                                                     nvmlProcessInfo_v2_t* records) {
  if (nvml_state.mig && gpu->index == 0) return NVML_ERROR_NO_PERMISSION;
  for (unsigned i = 0; i < nvml_state.processes; ++i)
    records[i] = {.pid = 1, .usedGpuMemory = nvml_state.process_bytes};
  if (!nvml_state.mps_server) return Give(count, nvml_state.processes);
  records[nvml_state.processes].pid = kMpsServerPid;
  return Give(count, nvml_state.processes + 1);
}
nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t /*gpu*/, unsigned* count,
                                                        nvmlProcessInfo_v2_t* records) {
  for (unsigned i = 0; i < nvml_state.mps_clients; ++i) records[i].pid = 100 + i;
  return Give(count, nvml_state.mps_clients);
}
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  static unsigned taken[2];
  static unsigned allocated = 0;
  return Give(sample, reinterpret_cast<nvmlGpmSample_t>(&taken[allocated++ % 2]));
}
// A sample is the number of those before it.
nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t /*gpu*/, nvmlGpmSample_t sample) {
  static unsigned samples = 0;
  if (!nvml_state.has_gpm) return NVML_ERROR_NOT_SUPPORTED;
  return Give(reinterpret_cast<unsigned*>(sample), ++samples);
}
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* request) {
  if (request->version != NVML_GPM_METRICS_GET_VERSION ||
      *reinterpret_cast<unsigned*>(request->sample1) + 1 !=
          *reinterpret_cast<unsigned*>(request->sample2))
    return NVML_ERROR_INVALID_ARGUMENT;
  for (nvmlGpmMetric_t& metric : std::span(request->metrics, request->numMetrics)) {
    metric.nvmlReturn = NVML_SUCCESS;
    if (metric.metricId == NVML_GPM_METRIC_GRAPHICS_UTIL) metric.value = nvml_state.utilisation;
    if (metric.metricId == NVML_GPM_METRIC_PCIE_RX_PER_SEC)
      metric.value = nvml_state.gpm_mib_per_second;
    if (metric.metricId == NVML_GPM_METRIC_PCIE_TX_PER_SEC)
      metric.value = nvml_state.gpm_mib_per_second / 2;
  }
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t /*gpu*/, int count, nvmlFieldValue_t* fields) {
  for (nvmlFieldValue_t& field : std::span(fields, count)) {
    field.nvmlReturn = nvml_state.has_byte_counters ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
    field.value.ullVal = nvml_state.counted_bytes / (field.fieldId == 198 ? 1 : 2);
  }
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t /*gpu*/, nvmlPcieUtilCounter_t counter,
                                         unsigned* value) {
  if (!nvml_state.has_windows) return NVML_ERROR_NOT_SUPPORTED;
  return Give(value,
              nvml_state.window_kb_per_second / (counter == NVML_PCIE_UTIL_RX_BYTES ? 1 : 2));
}
// Its records changed size between drivers, so it must not be the first choice.
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t /*gpu*/, unsigned* /*count*/,
                                                     nvmlProcessInfo_t* /*records*/) {
  std::abort();
}
}
