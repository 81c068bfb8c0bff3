// Reading the standard check's results out of a run.
#pragma once

#include <optional>
#include <vector>

#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "lib/base/units.h"

namespace gpuferry {

inline constexpr uint64_t kCheckBytes = 64 * kMiB;
inline constexpr uint64_t kCheckPageableBytes = 16 * kMiB;
inline constexpr uint64_t kCheckLatencyBytes = 4 * kKiB;
inline constexpr uint32_t kMostExpectedGpus = 256;
inline constexpr const char* kUnderFloorCode = "under_floor";
// Among the values of a verdict on a GPU that is slower than the host's others.
inline constexpr const char* kSiblingH2dKey = "sibling_h2d_bytes_per_second";
inline constexpr const char* kSiblingD2hKey = "sibling_d2h_bytes_per_second";
inline constexpr const char* kGpuMissingCode = "gpu_missing";

// Whether this is one of the two pinned, one-way figures that decide a verdict.
bool IsHeadline(const v1::Measurement& measurement);

// One record for each GPU that got a verdict.
std::vector<v1::CheckRecord> CheckRecordsOf(const v1::Run& run);

// A GPU that failed before it was measured has none.
bool HasFigures(const v1::CheckRecord& record);
// Whether the figures show what the GPU can do, and not what other work left of it.
bool IsEvidence(const v1::CheckRecord& record);
// Whether the record enters the GPU's history and health. Wrong data, an error and a missing GPU do
// whatever the run's sampling.
bool IsStandard(const v1::Run& run, const v1::CheckRecord& record);

// The finding for a GPU under a floor that a user gave, if it is. It is only a warning if other
// work could explain the loss, as it can down to `excused_share` of the floor.
std::optional<v1::Finding> JudgeByFloors(uint32_t gpu, double h2d, double d2h,
                                         const v1::CheckSpec& floors, double excused_share = 1);
// Whether it says that a check fell short of a user's own floors or count of GPUs.
bool IsUnmetDemand(const v1::Finding& finding);

// `cause` is unspecified for a pass.
void SetVerdict(v1::Verdict verdict, v1::Cause cause, v1::CheckRecord& record);
void SetVerdict(v1::Verdict verdict, v1::Cause cause, v1::Finding& finding);

// The finding that holds the GPU's verdict, or null.
const v1::Finding* VerdictOn(const v1::Run& run, uint32_t gpu);
// Raises the run's verdict to the finding's.
void IncludeVerdict(const v1::Finding& finding, v1::Run& run);

// The environment's `devices`, and then its `other_devices`.
std::vector<const v1::Device*> AllDevices(const v1::Environment& environment);
// The same for two environments that list the same cards. Empty if no UUID is known.
std::string MachineOf(const v1::Environment& environment);
// Whether the GPU should be there and is not. A hidden one is not lost.
bool IsLost(const v1::Device& device);
// Whether a mask, a cgroup or a container keeps the GPU from the daemon.
bool IsHidden(const v1::Device& device);
// Whether it is hidden, or in a mode such as MIG that rules a check out.
bool IsExcluded(const v1::Device& device);

}  // namespace gpuferry
