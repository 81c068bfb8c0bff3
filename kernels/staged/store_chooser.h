// Whether sending through the CPU's cache is faster depends on its size, on the other tenants and
// on the number of threads, so sends take turns at both ways and mostly keep to the faster.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "stream_copy.h"

namespace gpuferry {

// Any number of sends may be under way, and their rate is taken together.
class StoreChooser {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // A smaller one is over before the cache can pay.
  static constexpr size_t kSmallestSend = size_t{4} << 20;
  static constexpr size_t kTurnBytes = size_t{256} << 20;

  // For the next chunk.
  CopyUse use() const { return use_; }

  void Begin(Time now);
  void Sent(size_t bytes, Time now);
  void End(Time now);

 private:
  void Tick(Time now);

  std::atomic<CopyUse> use_ = CopyUse::kSend;
  std::mutex mutex_;
  unsigned sends_ = 0;
  Time last_tick_;
  // Of this turn. Time counts only while there is a send.
  size_t bytes_ = 0;
  std::chrono::duration<double> busy_{};
  unsigned turn_ = 0;
  double streamed_rate_ = 0;
  double cached_rate_ = 0;
};

}  // namespace gpuferry
