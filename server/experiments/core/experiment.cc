#include "server/experiments/core/experiment.h"

#include <algorithm>

#include "lib/base/units.h"

namespace gpuferry {

void ResourceNeeds::AddMemory(MemoryKind kind, uint64_t bytes) {
  if (kind != MemoryKind::kDevice) host_bytes = SaturatingAdd(host_bytes, bytes);
  if (kind == MemoryKind::kDevice || kind == MemoryKind::kManaged) {
    device_bytes = SaturatingAdd(device_bytes, bytes);
  } else if (kind != MemoryKind::kPageable) {
    pinned_bytes = SaturatingAdd(pinned_bytes, bytes);
  }
}

void ResourceNeeds::AddCases(uint64_t count, uint64_t bytes_each) {
  cases = SaturatingAdd(cases, count);
  measured_bytes = SaturatingAdd(measured_bytes, SaturatingMultiply(count, bytes_each));
}

void ResourceNeeds::AddStage(const ResourceNeeds& next) {
  host_bytes = std::max(host_bytes, next.host_bytes);
  pinned_bytes = std::max(pinned_bytes, next.pinned_bytes);
  device_bytes = std::max(device_bytes, next.device_bytes);
  cases = SaturatingAdd(cases, next.cases);
  measured_bytes = SaturatingAdd(measured_bytes, next.measured_bytes);
}

}  // namespace gpuferry
