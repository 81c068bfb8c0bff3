#pragma once

#include "lib/base/units.h"
#include "server/experiments/harness/harness.h"

namespace gpuferry {

// The other half of a duplex measurement: buffers with which to keep a direction of the link full.
class OpposingTraffic {
 public:
  static constexpr uint64_t kBytes = 32 * kMiB;

  static absl::StatusOr<OpposingTraffic> Allocate(Gpu& gpu, MemoryKind host_kind);

  // Why this GPU cannot copy both ways at once; empty if it can.
  static std::string SkipReason(const Gpu& gpu);

  // For Case::background: starts the traffic that runs against `measured`. This must outlive it.
  Background Against(v1::Direction measured) const;
  Traffic Start(v1::Direction direction) const;

 private:
  OpposingTraffic(Gpu& gpu, Buffer host, Buffer device)
      : gpu_(&gpu), host_(std::move(host)), device_(std::move(device)) {}

  Gpu* gpu_;
  Buffer host_;
  Buffer device_;
};

}  // namespace gpuferry
