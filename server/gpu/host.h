// What experiments may ask of the host, so that the simulator can answer in virtual time.
#pragma once

#include <absl/functional/function_ref.h>

#include <limits>
#include <vector>

#include "server/gpu/memory.h"

namespace gpuferry {

// The cost of a piece of CPU work, from which the simulator derives its time.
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

  // How many threads may run at once.
  virtual uint32_t threads() const = 0;

  // The NUMA nodes that this process may take memory from.
  virtual std::vector<uint32_t> nodes() const = 0;
  // Pageable memory on one of them. Fails with UNIMPLEMENTED where binding is not permitted.
  virtual absl::StatusOr<Buffer> AllocateOnNode(uint32_t node, uint64_t bytes) = 0;

  // Shares the items among up to `threads` threads, and returns when all are done.
  virtual void Parallel(uint32_t threads, uint64_t items, CpuCost cost, Body body) = 0;

  virtual absl::Status ReadAt(int fd, uint64_t offset, Span to, uint32_t threads) = 0;
  virtual absl::Status WriteAt(int fd, uint64_t offset, Span from) = 0;

  // The simulator moves and computes real data only while this is on, and a verified pass should
  // then keep each buffer within verifiable_bytes() to stay quick.
  void SetVerifying(bool verifying) { verifying_ = verifying; }
  bool verifying() const { return verifying_; }
  virtual uint64_t verifiable_bytes() const { return std::numeric_limits<uint64_t>::max(); }

 private:
  bool verifying_ = false;
};

}  // namespace gpuferry
