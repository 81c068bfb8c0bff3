// What experiments may ask of the host, so that the simulator can answer in virtual time.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <limits>
#include <vector>

#include "server/gpu/memory.h"

namespace gpuferry {

// The cost of a piece of CPU work, from which it is cut into batches and the simulator derives its
// time.
struct CpuCost {
  double bytes = 0;
  double operations = 0;
};

class Host {
 public:
  using Body = absl::FunctionRef<void(uint64_t first_item, uint64_t end_item)>;

  virtual ~Host() = default;

  // Seconds on a steady clock.
  virtual double Now() = 0;
  // Keeps the calling thread busy until then.
  virtual void SpinUntil(double time) = 0;

  // Pageable memory that was never touched, so that the first write to each page faults.
  virtual absl::StatusOr<Buffer> MapFreshPages(uint64_t bytes, Pages pages) {
    return MapPages(bytes, pages);
  }

  // Whether Pages::kHuge can have any effect.
  virtual bool grants_huge_pages() const { return true; }

  // How many threads may run at once.
  virtual uint32_t threads() const = 0;

  // The NUMA nodes that this process may take memory from.
  virtual std::vector<uint32_t> nodes() const = 0;
  // Pageable memory on one of them. Fails with UNIMPLEMENTED where binding is not permitted.
  virtual absl::StatusOr<Buffer> AllocateOnNode(uint32_t node, uint64_t bytes) = 0;

  // Shares the items among up to `threads` threads, and returns when all are done. Long work goes
  // in batches, with ReportProgress between them.
  void Parallel(uint32_t threads, uint64_t items, CpuCost cost, Body body);

  // Tells the listener, if there is one, that a step of some long work is done. Never call it while
  // only waiting: that would hide a hang.
  void ReportProgress() const;
  void SetProgressListener(std::function<void()> listener) { listener_ = std::move(listener); }

  virtual absl::Status ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) = 0;
  virtual absl::Status WriteAt(int fd, uint64_t offset, Span from) = 0;

  // The simulator moves and computes real data only while this is on, and a verified pass should
  // then keep each buffer within verifiable_bytes() to stay quick.
  void SetVerifying(bool verifying) { verifying_ = verifying; }
  bool verifying() const { return verifying_; }
  virtual uint64_t verifiable_bytes() const { return std::numeric_limits<uint64_t>::max(); }

 private:
  virtual void RunBatch(uint32_t threads, uint64_t items, CpuCost cost, Body body) = 0;

  std::function<void()> listener_;
  // The work since the last report, in full batches.
  double unreported_ = 0;
  bool verifying_ = false;
};

}  // namespace gpuferry
