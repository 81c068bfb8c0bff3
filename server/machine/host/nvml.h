// NVML's readings, from the real library or from the simulator. They need no CUDA context. A call
// that is missing, unsupported or hanging gives absent values.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "gpuferry/v1/environment.pb.h"
#include "lib/model/links.h"

namespace gpuferry {

struct NvmlGpu {
  enum class Access { kGranted, kDenied, kLost };

  Access access = Access::kGranted;
  // What does not change from one run to the next. Empty unless access is granted.
  v1::Device device;
  bool compute_prohibited = false;
  bool mig_mode = false;
  // The card's own best PCIe generation. `device.max_link` has that of the card and its system.
  std::optional<uint32_t> card_generation;
};

struct NvmlInventory {
  std::optional<std::string> driver_version;
  // The newest CUDA that the driver supports.
  std::optional<int> cuda_version;
  // In nvidia-smi's order.
  std::vector<NvmlGpu> gpus;
};

struct GpuProcess {
  // Empty if the process is in another PID namespace.
  std::string name;
  // The UUID of the MIG instance that it runs on, if any.
  std::string mig_instance;
  uint32_t pid = 0;

  // The server keeps a context while it waits. Its clients are listed themselves.
  bool IsMpsServer() const { return name.ends_with("nvidia-cuda-mps-server"); }
};

struct GpuActivity {
  // Compute processes and MPS clients, each once.
  std::optional<std::vector<GpuProcess>> processes;
  // Up to a second old.
  std::optional<uint32_t> utilisation_percent;
  // All that is in use, and what listed processes, graphics ones included, account for. With MIG,
  // of the instance where they differ most.
  std::optional<uint64_t> used_memory_bytes;
  std::optional<uint64_t> listed_memory_bytes;

  std::optional<uint64_t> UnlistedBytes() const {
    if (!used_memory_bytes || !listed_memory_bytes) return std::nullopt;
    return *used_memory_bytes - std::min(*used_memory_bytes, *listed_memory_bytes);
  }
};

// What GPU Performance Monitoring gives for the time between two of its samples.
struct GpmReading {
  TwoWay bytes_per_second;
  std::optional<double> kernel_percent;
};

// As it stands, this is a machine without NVML.
class Nvml {
 public:
  virtual ~Nvml() = default;

  // False while the library is missing, or one of its calls hangs.
  virtual bool Answers() const { return false; }

  virtual std::optional<NvmlInventory> List() const { return std::nullopt; }
  // The utilisation costs milliseconds, so it is read only `with_load`.
  virtual GpuActivity ReadActivity(const v1::Device& /*device*/, bool /*with_load*/) const {
    return {};
  }
  // Whether the GPU shows next to no memory in use while it runs no compute process.
  virtual bool IsEmptyWhenIdle(const std::string& /*uuid*/) const { return false; }
  // Only the link, replays and throttling, as they are now.
  virtual v1::Device ReadState(const std::string& /*uuid*/) const { return {}; }
  // Only the link, which costs far less.
  virtual v1::Link ReadLink(const std::string& /*uuid*/) const { return {}; }

  // The rest count PCIe traffic as it is on the wire, with the packets' headers.

  // For one GPU at a time. A reading covers the time since the start or the last reading, which
  // must be at least 0.1 s.
  virtual bool StartGpm(const std::string& /*uuid*/) const { return false; }
  virtual std::optional<GpmReading> ReadGpm(const std::string& /*uuid*/) const {
    return std::nullopt;
  }
  // Bytes, modulo kCounterWrapBytes.
  virtual std::optional<TwoWay> ReadByteCounters(const std::string& /*uuid*/) const {
    return std::nullopt;
  }
  // Bytes a second, over the kWindowSeconds for which it blocks.
  virtual std::optional<double> ReadWindow(const std::string& /*uuid*/, bool /*h2d*/) const {
    return std::nullopt;
  }
};

inline constexpr double kCounterWrapBytes = 0x1p32;
inline constexpr double kWindowSeconds = 0.02;

// The bytes between two readings of the counters, which must have wrapped at most once.
inline TwoWay CountedBytes(const TwoWay& before, const TwoWay& after) {
  return {std::fmod(after.h2d - before.h2d + kCounterWrapBytes, kCounterWrapBytes),
          std::fmod(after.d2h - before.d2h + kCounterWrapBytes, kCounterWrapBytes)};
}

// Loads the library at run time. While a call is overdue by `timeout`, no other is made.
std::unique_ptr<Nvml> LoadNvml(const std::string& library, std::chrono::milliseconds timeout);

}  // namespace gpuferry
