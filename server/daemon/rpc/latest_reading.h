#pragma once

#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace gpuferry {

// Reads files again for each use, so that a change counts at once. While their disk is slow, it
// gives the last reading. Thread-safe.
template <typename Value>
class LatestReading {
 public:
  // `read` may outlive this object.
  explicit LatestReading(std::function<Value()> read) : read_(std::move(read)), latest_(read_()) {}

  Value Get() {
    constexpr std::chrono::milliseconds kLongestWait{250};
    const std::lock_guard guard(mutex_);
    // A reading that an earlier call gave up on may be out of date by now.
    if (IsDoneBy({})) latest_ = reading_.get();
    if (!reading_.valid()) {
      std::packaged_task<Value()> read(read_);
      reading_ = read.get_future();
      wait_until_ = std::chrono::steady_clock::now() + kLongestWait;
      std::thread(std::move(read)).detach();  // It may never end.
    }
    if (IsDoneBy(wait_until_)) latest_ = reading_.get();
    return latest_;
  }

 private:
  bool IsDoneBy(std::chrono::steady_clock::time_point time) const {
    return reading_.valid() && reading_.wait_until(time) == std::future_status::ready;
  }

  const std::function<Value()> read_;
  std::mutex mutex_;
  Value latest_;
  std::future<Value> reading_;
  std::chrono::steady_clock::time_point wait_until_;
};

}  // namespace gpuferry
