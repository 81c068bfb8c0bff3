// Writing and checking test data in any kind of memory, outside the timed spans.
#pragma once

#include "server/gpu/gpu.h"
#include "server/gpu/host.h"

namespace gpuferry {

// While one exists, the simulator moves real data. They may nest.
class VerifiedPass {
 public:
  explicit VerifiedPass(Host& host) : host_(host), was_verifying_(host.verifying()) {
    host.SetVerifying(true);
  }
  VerifiedPass(const VerifiedPass&) = delete;
  VerifiedPass& operator=(const VerifiedPass&) = delete;
  ~VerifiedPass() { host_.SetVerifying(was_verifying_); }

 private:
  Host& host_;
  bool was_verifying_;
};

// A pattern that this process has not used before, so that stale data cannot pass a check.
Pattern FreshPattern();

// As many threads as are worth waking for `bytes` of plain memory work.
uint32_t ThreadsFor(const Host& host, uint64_t bytes);

// The CPU writes host memory, and the GPU its own.
void WritePattern(Gpu& gpu, Host& host, Span span, Pattern pattern);

// Fails with DATA_LOSS at the first wrong byte. The CPU reads host memory, except write-combined,
// which it could read only very slowly.
absl::Status CheckPattern(Gpu& gpu, Host& host, Span span, Pattern pattern);

}  // namespace gpuferry
