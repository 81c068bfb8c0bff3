// For a build without CUDA and without nvml.h, which only simulates.

#include "server/host/nvml.h"

namespace gpuferry {

Nvml::Nvml(const std::string& /*library*/, std::chrono::milliseconds timeout) : timeout_(timeout) {}

std::optional<NvmlInventory> Nvml::List() const { return std::nullopt; }

GpuActivity Nvml::ReadActivity(const std::string& /*uuid*/) const { return {}; }

v1::Device Nvml::ReadState(const std::string& /*uuid*/) const { return {}; }

}  // namespace gpuferry
