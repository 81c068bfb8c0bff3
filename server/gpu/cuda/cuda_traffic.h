#pragma once

#include <atomic>
#include <future>
#include <thread>

#include "server/gpu/memory.h"

namespace gpuferry {

// Keeps copying `from` to `to` on a thread and a stream of its own, from construction until Stop.
class CudaTraffic {
 public:
  CudaTraffic(int ordinal, Span to, Span from, bool launches_block);
  absl::Status Stop();

 private:
  absl::Status CopyUntilStopped(int ordinal, Span to, Span from, std::promise<void>& flowing);

  bool launches_block_;
  std::atomic<bool> stopping_ = false;
  absl::Status status_;
  std::thread thread_;
};

}  // namespace gpuferry
