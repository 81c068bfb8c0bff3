#pragma once

#include <memory>

#include "server/experiments/harness/data_check.h"
#include "server/machine/machine.h"
#include "tests/support/status.h"

namespace gpuferry {

// A test that runs once on the simulator and once on CUDA, where it is skipped if there is no GPU.
class GpuTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  Gpu& gpu() const { return *gpu_; }
  Host& host() const { return machine_->host(); }
  static bool simulated() { return GetParam() == "simulator"; }

  Buffer Allocate(MemoryKind kind, uint64_t bytes) const {
    return Must(gpu_->Allocate(kind, bytes));
  }
  // A buffer that holds `pattern`.
  Buffer Filled(MemoryKind kind, uint64_t bytes, Pattern pattern) const;
  absl::Status Holds(Span span, Pattern pattern) const {
    return CheckPattern(gpu(), host(), span, pattern);
  }

 private:
  std::unique_ptr<Machine> machine_;
  Gpu* gpu_ = nullptr;
};

#define INSTANTIATE_FOR_BOTH(suite)                                          \
  INSTANTIATE_TEST_SUITE_P(Gpu, suite, testing::Values("simulator", "cuda"), \
                           [](const auto& which) { return which.param; })

}  // namespace gpuferry
