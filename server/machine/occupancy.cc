#include <set>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "server/machine/machine.h"

namespace gpuferry {
namespace {

constexpr uint32_t kBusyPercent = 20;
// Any CUDA context takes more than this.
constexpr uint64_t kSmallestContextBytes = 32 * kMiB;
// What the driver itself may hold, beyond its reserve.
constexpr uint64_t kMostDriverBytes = 200 * kMiB;

}  // namespace

void OtherUse::WriteTo(v1::Device& device) const {
  device.set_occupancy(occupancy);
  device.clear_used_by();
  if (busy()) device.set_used_by(description);
}

OtherUse JudgeActivity(const GpuActivity& activity, uint32_t own_contexts) {
  uint32_t processes = 0;
  std::set<std::string> instances;
  for (const GpuProcess& process : activity.processes.value_or(std::vector<GpuProcess>())) {
    // The server keeps a context while it waits. Its clients are listed themselves.
    if (process.name.ends_with("nvidia-cuda-mps-server")) continue;
    ++processes;
    if (!process.mig_instance.empty()) instances.insert(process.mig_instance);
  }
  if (processes > own_contexts) {
    return {
        v1::OCCUPANCY_BUSY,
        Counted(processes - own_contexts, "other process") +
            (instances.empty() ? "" : " on " + ListInWords({instances.begin(), instances.end()}))};
  }
  // Another container's processes may not be listed, but their load shows. So does that of ECC
  // scrubbing when the driver starts, which holds no memory.
  if (activity.utilisation_percent >= kBusyPercent &&
      activity.used_memory_bytes.value_or(kSmallestContextBytes) >= kSmallestContextBytes) {
    return {v1::OCCUPANCY_BUSY, fmt::format("other work, at {}% utilisation",
                                            activity.utilisation_percent.value_or(0))};
  }
  // Memory that no listed process holds may be such a job's, idle or hidden by our own load.
  const bool unaccounted =
      activity.listed_memory_bytes &&
      activity.used_memory_bytes > *activity.listed_memory_bytes + kMostDriverBytes;
  return {activity.processes && !unaccounted ? v1::OCCUPANCY_FREE : v1::OCCUPANCY_UNKNOWN};
}

}  // namespace gpuferry
