// Stands in for libnvidia-ml. It has no nvmlDeviceGetMaxPcieLinkWidth, as a missing call.

#include "tests/support/nvml_stand_in.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kNotSupported = 3;
constexpr int kGpuIsLost = 15;
unsigned handles[] = {0, 1};

template <typename Value>
int Give(Value* to, Value value) {
  *to = value;
  return 0;
}

int GiveText(char* to, unsigned room, const char* text) {
  return std::snprintf(to, room, "%s", text) < 0;
}

}  // namespace

extern "C" {

NvmlState nvml_state;

int nvmlInit_v2() { return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { return Give(count, nvml_state.gpus); }
int nvmlSystemGetCudaDriverVersion(int* version) { return Give(version, nvml_state.cuda_version); }
int nvmlSystemGetDriverVersion(char* text, unsigned room) { return GiveText(text, room, "535.54"); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, unsigned** gpu) {
  return index == 1 && nvml_state.second_is_lost ? kGpuIsLost : Give(gpu, &handles[index]);
}
int nvmlDeviceGetHandleByUUID(const char* uuid, unsigned** gpu) {
  return Give(gpu, &handles[std::strcmp(uuid, "GPU-a") == 0 ? 0 : 1]);
}
int nvmlDeviceGetUUID(const unsigned* gpu, char* text, unsigned room) {
  return GiveText(text, room, *gpu == 0 ? "GPU-a" : "GPU-b");
}
int nvmlDeviceGetName(unsigned* /*gpu*/, char* text, unsigned room) {
  return GiveText(text, room, "Card \xFF");
}
int nvmlDeviceGetPciInfo_v3(const unsigned* gpu, unsigned* words) {
  return Give(&words[5], *gpu + 1);
}
int nvmlDeviceGetCudaComputeCapability(unsigned* /*gpu*/, int* major, int* minor) {
  return Give(major, 7) + Give(minor, 0);
}
int nvmlDeviceGetMigMode(unsigned* /*gpu*/, unsigned* mode, unsigned* /*pending*/) {
  return Give(mode, nvml_state.mig ? 1U : 0U);
}
int nvmlDeviceGetMaxPcieLinkGeneration(unsigned* /*gpu*/, unsigned* value) {
  return Give(value, 4U);
}

int nvmlDeviceGetCurrPcieLinkGeneration(unsigned* /*gpu*/, unsigned* value) {
  nvml_state.hanging.wait(true);
  return nvml_state.link_supported ? Give(value, nvml_state.generation) : kNotSupported;
}
int nvmlDeviceGetCurrPcieLinkWidth(unsigned* /*gpu*/, unsigned* value) {
  return nvml_state.link_supported ? Give(value, 16U) : kNotSupported;
}
int nvmlDeviceGetPcieReplayCounter(unsigned* /*gpu*/, unsigned* value) {
  return nvml_state.link_supported ? Give(value, nvml_state.replays) : kNotSupported;
}
int nvmlDeviceGetCurrentClocksThrottleReasons(unsigned* /*gpu*/, unsigned long long* reasons) {
  return Give(reasons, nvml_state.throttle_reasons);
}
int nvmlDeviceGetUtilizationRates(unsigned* /*gpu*/, unsigned* rates) {
  return Give(rates, nvml_state.utilisation);
}

int nvmlDeviceGetComputeRunningProcesses_v2(unsigned* /*gpu*/, unsigned* count, void* records) {
  std::memset(records, 0xFF, size_t{24} * nvml_state.processes);
  return Give(count, nvml_state.processes);
}
// Its records changed size between drivers, so it must not be the first choice.
int nvmlDeviceGetComputeRunningProcesses_v3() { std::abort(); }
}
