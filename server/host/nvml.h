// NVML, loaded at run time. It needs no CUDA context. A call that is missing, unsupported or
// hanging gives absent values.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpuferry/v1/environment.pb.h"

namespace gpuferry {

struct NvmlInventory {
  std::optional<std::string> driver_version;
  // The newest CUDA that the driver supports.
  std::optional<int> cuda_version;
  // In nvidia-smi's order.
  std::vector<v1::Device> devices;
  // The UUIDs of those in MIG mode.
  std::vector<std::string> partitioned;
};

struct GpuActivity {
  std::optional<uint32_t> compute_processes;
  // Up to a second old.
  std::optional<uint32_t> utilisation_percent;
};

// Safe to call from several threads.
class Nvml {
 public:
  // After a call has taken longer than `timeout`, no more are made.
  Nvml(const std::string& library, std::chrono::milliseconds timeout);

  std::optional<NvmlInventory> List() const;
  GpuActivity ReadActivity(const std::string& uuid) const;
  // Only the link, replays and throttling, as they are now.
  v1::Device ReadState(const std::string& uuid) const;

 private:
  class Library;

  template <typename Result, typename Call>
  Result CallWithTimeout(std::chrono::milliseconds timeout, const Call& call) const;

  std::shared_ptr<Library> library_;
  std::chrono::milliseconds timeout_;
};

}  // namespace gpuferry
