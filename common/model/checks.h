// Reading the standard check's results out of a run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/base/units.h"
#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

inline constexpr uint64_t kCheckBytes = 64 * kMiB;
inline constexpr uint64_t kCheckPageableBytes = 16 * kMiB;
inline constexpr uint64_t kCheckLatencyBytes = 4 * kKiB;

// Whether this is one of the two pinned, one-way figures that a verdict rests on.
bool IsHeadline(const v1::Measurement& measurement);

// One record for each GPU that got a verdict.
std::vector<v1::CheckRecord> CheckRecordsOf(const v1::Run& run);

// What a PCIe link can carry each way after line coding, or nothing if it is not fully known.
std::optional<double> RawBytesPerSecond(const v1::Link& link);

}  // namespace gpuferry
