#pragma once

#include <map>
#include <random>
#include <vector>

#include "server/gpu/host.h"
#include "server/gpu/simulator/config.h"
#include "server/gpu/simulator/sim_scheduler.h"

namespace gpuferry {

// The simulated host, and what its GPUs share: the virtual clock, the noise and the run's fault.
class SimHost final : public Host {
 public:
  explicit SimHost(SimConfig config);

  double Now() override { return now_; }
  uint32_t threads() const override { return 8; }
  std::vector<uint32_t> nodes() const override;
  absl::StatusOr<Buffer> AllocateOnNode(uint32_t node, uint64_t bytes) override;
  void Parallel(uint32_t threads, uint64_t items, CpuCost cost, Body body) override;
  absl::Status ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) override;
  absl::Status WriteAt(int fd, uint64_t offset, Span from) override;

  uint64_t verifiable_bytes() const override;

  // Reseeds the noise, and arms the fault if this is the first run.
  void BeginRun(uint64_t ordinal);

  const SimConfig& config() const { return config_; }

  SimFault fault() const { return fault_; }
  // Counts an allocation, and says whether fault=oom refuses it.
  bool RefusesAllocation();

  // Moves the clock on, sleeping for real as `pace` asks.
  void Spend(double seconds);
  // A factor near 1, new each time.
  double Noise();
  // A factor near 1 that stays the same for one `kind` of work throughout a run.
  double Drift(uint64_t kind) const;

  // The node that AllocateOnNode put this address on, if it did.
  std::optional<uint32_t> NodeAt(const void* address) const;

  // A GPU's work is brought up to date before the CPU touches data, and is slowed by the traffic of
  // the GPUs on its switch.
  void Attach(uint32_t gpu, SimScheduler& scheduler) { schedulers_[gpu] = &scheduler; }
  void SetTraffic(uint32_t gpu, SimEngine direction, bool flowing);

 private:
  bool BeginAccess();

  SimConfig config_;
  std::mt19937_64 random_;
  uint64_t run_seed_ = 0;
  SimFault fault_ = SimFault::kNone;
  uint32_t allocations_ = 0;

  double now_ = 0;
  double sleep_owed_ = 0;
  std::map<uint32_t, SimScheduler*> schedulers_;
  std::map<const void*, uint32_t> bound_;
};

}  // namespace gpuferry
