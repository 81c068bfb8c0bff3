#include "lib/model/causes.h"

#include <algorithm>
#include <array>

namespace gpuferry {
namespace {

constexpr std::string_view kReseat = "reseat, or change host";
constexpr std::string_view kRecheck = "check again when idle";

// Worst first.
constexpr std::array kCauses = std::to_array<CauseSummary>({
    {v1::CAUSE_WRONG_DATA, "wrong data", "take out of service", true},
    {v1::CAUSE_GPU_ERROR, "GPU error", "take out of service", true},
    {v1::CAUSE_HANG, "hang in the driver", "see dmesg; reset or reboot", true},
    {v1::CAUSE_WORKER_CRASH, "worker crashed", "see dmesg and the log", true},
    {v1::CAUSE_GPU_MISSING, "GPU missing", "power-cycle; see dmesg", true},
    {v1::CAUSE_LINK_TRAINED_DOWN, "link trained down", kReseat, true},
    {v1::CAUSE_PCIE_REPLAYS, "PCIe replays", kReseat, true},
    {v1::CAUSE_AER_ERRORS, "PCIe AER errors", kReseat, true},
    {v1::CAUSE_THROTTLING, "throttling", "check cooling and power", true},
    {v1::CAUSE_COPY_ENGINE_SLOW, "copy engine slow", "reset the GPU, or reboot", true},
    {v1::CAUSE_WRONG_NUMA_NODE, "wrong NUMA node", "bind jobs to its node", true},
    {v1::CAUSE_SLOWER_THAN_SIBLINGS, "slower than siblings", kReseat, true},
    {v1::CAUSE_SLOWER_THAN_BASELINE, "slower than it was", kReseat, true},
    {v1::CAUSE_UNKNOWN, "slow, cause unknown", kReseat, true},
    {v1::CAUSE_ONE_DIRECTION_SLOW, "one direction slow", "check lspci -vv and slot", true},
    {v1::CAUSE_PAGEABLE_SLOW, "pageable copies slow", "check swap and CPU limit", true},
    {v1::CAUSE_NARROW_WIRING, "narrow wiring", "move it, or baseline it", true},
    {v1::CAUSE_PATH_HIDDEN, "slow, path hidden", "ask provider, or baseline", false},
    {v1::CAUSE_LINK_UNKNOWN, "link unknown", "set floors or a baseline", false},
    {v1::CAUSE_HOST_MEMORY_BUSY, "host memory busy", kRecheck, false},
    {v1::CAUSE_SHARED_LINK_BUSY, "shared link busy", kRecheck, false},
    {v1::CAUSE_OTHER_PROCESS, "other process on GPU", kRecheck, false},
});

}  // namespace

const CauseSummary& SummaryOf(v1::Cause cause) {
  const auto* found = std::ranges::find(kCauses, cause, &CauseSummary::cause);
  return found != kCauses.end()
             ? *found
             : *std::ranges::find(kCauses, v1::CAUSE_UNKNOWN, &CauseSummary::cause);
}

int SeverityRank(v1::Cause cause) { return static_cast<int>(&SummaryOf(cause) - kCauses.data()); }

std::string_view RemedyFor(v1::Cause cause, v1::Setting suspect) {
  switch (suspect) {
    case v1::SETTING_ASPM:
      return "try pcie_aspm=off";
    case v1::SETTING_IOMMU:
      return "try iommu=pt";
    case v1::SETTING_WSL:
      return "compare without WSL2";
    default:
      return SummaryOf(cause).remedy;
  }
}

std::string_view RemedyFor(const v1::GpuHealth& gpu) {
  if (gpu.cause() == v1::CAUSE_WRONG_DATA)
    return gpu.fitness() == v1::FITNESS_UNFIT ? "repair, then 'health --clear'" : "check it";
  if (gpu.cause() == v1::CAUSE_GPU_MISSING) return "power-cycle, or 'health --clear'";
  return RemedyFor(gpu.cause(), gpu.suspect_setting());
}

std::pair<int, int> Urgency(const v1::GpuHealth& gpu) {
  const int state = gpu.fitness() == v1::FITNESS_UNFIT ? 0
                    : gpu.suspect()                    ? 1
                    : gpu.needs_action()               ? 2
                                                       : 3;
  return {state, SeverityRank(gpu.cause())};
}

bool NeedsAction(v1::Verdict verdict, v1::Cause cause) {
  return verdict == v1::VERDICT_FAIL ||
         (verdict == v1::VERDICT_WARN && SummaryOf(cause).blames_node);
}

}  // namespace gpuferry
