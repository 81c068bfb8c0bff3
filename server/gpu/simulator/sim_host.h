#pragma once

#include <atomic>
#include <map>
#include <random>
#include <set>
#include <vector>

#include "server/gpu/host.h"
#include "server/gpu/simulator/config.h"
#include "server/gpu/simulator/sim_scheduler.h"

namespace gpuferry {

// The simulated host, and what its GPUs share: the virtual clock, the noise and the run's fault.
class SimHost final : public Host {
 public:
  explicit SimHost(SimConfig config) : config_(std::move(config)), random_(config_.seed) {}

  double Now() override { return now_; }
  void SpinUntil(double time) override { Spend(std::max(0.0, time - now_)); }
  absl::StatusOr<Buffer> MapFreshPages(uint64_t bytes, Pages pages) override;
  uint32_t threads() const override { return 8; }
  std::vector<uint32_t> nodes() const override;
  absl::StatusOr<Buffer> AllocateOnNode(uint32_t node, uint64_t bytes) override;
  absl::Status ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) override;
  absl::Status WriteAt(int fd, uint64_t offset, Span from) override;

  uint64_t verifiable_bytes() const override { return 64 << 10; }

  // Reseeds the noise, and arms the fault if this run has it.
  void BeginRun(uint64_t ordinal);

  const SimConfig& config() const { return config_; }

  SimFault FaultOf(uint32_t gpu) const;
  // Counts an allocation, and says whether fault=oom refuses it.
  bool RefusesAllocation();
  // Never returns. Nor does any allocation after it, as when a hung call holds the driver's lock.
  [[noreturn]] void HangDriver();

  // Moves the clock on, sleeping for real as `pace` asks.
  void Spend(double seconds);
  // A factor near 1, new each time.
  double Noise();
  // A factor near 1 that stays the same for one `kind` of work throughout a run.
  double Drift(uint64_t kind) const;

  // Whether another process is on the GPU, and whether this one is.
  bool IsBusy(uint32_t gpu) const;
  bool IsOpen(uint32_t gpu) const { return schedulers_.contains(gpu); }
  // In how many runs the GPU has copied something.
  uint64_t RunsOn(uint32_t gpu) const;
  // Bytes a second between the GPU and pinned memory on its own node. Counts as a use of the GPU.
  double LinkRate(uint32_t gpu, SimEngine direction);
  // The same for the link above the GPU's switch.
  double UplinkRate() const;

  // What has been copied over a GPU's link, and whether this process is copying in a loop.
  struct LinkUse {
    double bytes = 0;
    bool flowing = false;
  };
  LinkUse& UseOf(uint32_t gpu, SimEngine direction) { return link_use_[{gpu, direction}]; }

  // Later allocations land on this node, if any.
  void BindTo(std::optional<uint32_t> node) { node_ = node; }
  absl::StatusOr<Buffer> MapBoundPages(uint64_t bytes);
  // The node that an allocation which starts at this address was bound to, if any.
  std::optional<uint32_t> NodeAt(const void* address) const;

  // The starts and sizes of pinned allocations, which every GPU can reach.
  std::map<const std::byte*, uint64_t>& pinned() { return pinned_; }

  // One thread's time to fault in the memory at this address, which is then no longer fresh.
  double TakeFaultSeconds(const void* address);

  // A GPU's work is brought up to date before the CPU touches data, and is slowed by the traffic of
  // the GPUs on its switch. Traffic that crosses sockets slows the GPUs of the node that it uses.
  void Attach(uint32_t gpu, SimScheduler& scheduler) { schedulers_[gpu] = &scheduler; }
  void SetTraffic(uint32_t gpu, std::optional<uint32_t> node, SimEngine direction, bool flowing);
  bool has_traffic() const { return traffic_ > 0; }

 private:
  void RunBatch(uint32_t threads, uint64_t items, CpuCost cost, Body body) override;
  bool BeginAccess();

  SimConfig config_;
  std::mt19937_64 random_;
  uint64_t run_seed_ = 0;
  SimFault fault_ = SimFault::kNone;
  uint32_t allocations_ = 0;
  std::atomic<bool> driver_hung_ = false;

  double now_ = 0;
  double run_start_ = 0;
  uint64_t runs_ = 0;
  std::map<uint32_t, std::set<uint64_t>> runs_on_;
  std::map<std::pair<uint32_t, SimEngine>, LinkUse> link_use_;
  int traffic_ = 0;
  std::optional<uint32_t> node_;
  double sleep_owed_ = 0;
  std::map<uint32_t, SimScheduler*> schedulers_;
  std::map<const void*, uint32_t> bound_;
  std::map<const std::byte*, uint64_t> pinned_;
  std::map<const void*, double> fault_seconds_;
};

}  // namespace gpuferry
