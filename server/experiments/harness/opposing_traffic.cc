#include "server/experiments/harness/opposing_traffic.h"

namespace gpuferry {

absl::StatusOr<OpposingTraffic> OpposingTraffic::Allocate(Gpu& gpu, MemoryKind host_kind) {
  ASSIGN_OR_RETURN(Buffer host, gpu.AllocateCached(host_kind, kBytes));
  ASSIGN_OR_RETURN(Buffer device, gpu.AllocateCached(MemoryKind::kDevice, kBytes));
  // Untouched pageable memory would all be read from one page of zeros.
  gpu.Fill(*device, Pattern{});
  gpu.CopyBlocking(*host, *device);
  return OpposingTraffic(gpu, std::move(host), std::move(device));
}

std::string OpposingTraffic::SkipReason(const Gpu& gpu) {
  return gpu.traits().copy_engines >= 2
             ? ""
             : "this GPU has one copy engine, so the two directions take turns";
}

Background OpposingTraffic::Against(v1::Direction measured) const {
  return [this, measured] {
    std::vector<Traffic> traffic;
    traffic.push_back(Start(measured == v1::DIRECTION_H2D ? v1::DIRECTION_D2H : v1::DIRECTION_H2D));
    return traffic;
  };
}

Traffic OpposingTraffic::Start(v1::Direction direction) const {
  return direction == v1::DIRECTION_H2D ? gpu_->StartTraffic(*device_, *host_)
                                        : gpu_->StartTraffic(*host_, *device_);
}

}  // namespace gpuferry
