// NVML's three ways to count PCIe traffic. Each names the directions as the GPU sees them. An older
// nvml.h lacks GPM and the counters' numbers, so those are declared here.
#include "lib/base/units.h"
#include "server/machine/host/nvml_calls.h"

namespace gpuferry {
namespace {

// nvmlGpmMetric_t.
struct GpmMetric {
  unsigned id = 0;
  nvmlReturn_t result = NVML_ERROR_UNKNOWN;
  double value = 0;
  std::array<const char*, 3> names{};

  bool valid() const { return result == NVML_SUCCESS && std::isfinite(value) && value >= 0; }
};

// nvmlGpmMetricsGet_t. Its array has grown with each release, so this has room for more than any.
struct GpmRequest {
  unsigned version = 1;
  unsigned count = 0;
  std::array<void*, 2> samples{};
  std::array<GpmMetric, 1024> metrics{};
};

constexpr unsigned kGpmKernelPercent = 1;
constexpr unsigned kGpmSentMibPerSecond = 20;
constexpr unsigned kGpmReceivedMibPerSecond = 21;
constexpr unsigned kSentBytesField = 197;
constexpr unsigned kReceivedBytesField = 198;

}  // namespace

bool NvmlTrafficCalls::StartGpm(const std::string& uuid) {
  for (void*& sample : gpm_samples_) {
    if (sample == nullptr &&
        Symbol<nvmlReturn_t(void**)>("nvmlGpmSampleAlloc")(&sample) != NVML_SUCCESS)
      return false;
  }
  std::swap(gpm_samples_[0], gpm_samples_[1]);
  const auto take_sample = Symbol<nvmlReturn_t(nvmlDevice_t, void*)>("nvmlGpmSampleGet");
  nvmlDevice_t gpu = Find(uuid);
  return gpu != nullptr && take_sample(gpu, gpm_samples_[1]) == NVML_SUCCESS;
}

std::optional<GpmReading> NvmlTrafficCalls::ReadGpm(const std::string& uuid) {
  if (!StartGpm(uuid)) return std::nullopt;
  GpmRequest request{
      .count = 3,
      .samples = gpm_samples_,
      .metrics = {{{kGpmReceivedMibPerSecond}, {kGpmSentMibPerSecond}, {kGpmKernelPercent}}}};
  if (Symbol<nvmlReturn_t(GpmRequest*)>("nvmlGpmMetricsGet")(&request) != NVML_SUCCESS)
    return std::nullopt;
  const GpmMetric& h2d = request.metrics[0];
  const GpmMetric& d2h = request.metrics[1];
  const GpmMetric& kernels = request.metrics[2];
  if (!h2d.valid() || !d2h.valid()) return std::nullopt;
  return GpmReading{{h2d.value * kMiB, d2h.value * kMiB},
                    kernels.valid() ? std::optional(kernels.value) : std::nullopt};
}

std::optional<TwoWay> NvmlTrafficCalls::ReadByteCounters(const std::string& uuid) const {
  std::array<nvmlFieldValue_t, 2> fields = {
      {{.fieldId = kReceivedBytesField}, {.fieldId = kSentBytesField}}};
  nvmlDevice_t gpu = Find(uuid);
  if (gpu == nullptr || NVML(nvmlDeviceGetFieldValues)(gpu, 2, fields.data()) != NVML_SUCCESS ||
      fields[0].nvmlReturn != NVML_SUCCESS || fields[1].nvmlReturn != NVML_SUCCESS)
    return std::nullopt;
  // These are the low 32 bits, whatever the value's type.
  return TwoWay{static_cast<double>(fields[0].value.uiVal),
                static_cast<double>(fields[1].value.uiVal)};
}

std::optional<double> NvmlTrafficCalls::ReadWindow(const std::string& uuid, bool h2d) const {
  const nvmlPcieUtilCounter_t counter = h2d ? NVML_PCIE_UTIL_RX_BYTES : NVML_PCIE_UTIL_TX_BYTES;
  unsigned kilobytes = 0;
  nvmlDevice_t gpu = Find(uuid);
  if (gpu == nullptr || NVML(nvmlDeviceGetPcieThroughput)(gpu, counter, &kilobytes) != NVML_SUCCESS)
    return std::nullopt;
  return kilobytes * 1000.0;
}

}  // namespace gpuferry
