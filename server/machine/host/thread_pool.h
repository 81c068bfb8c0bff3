#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

namespace gpuferry {

// A fork-join pool. A thread spins briefly before it sleeps, so that short steps in a row, such as
// a stencil's, do not each pay for a wake-up.
class ThreadPool {
 public:
  // Up to `threads` run at once, the caller among them. Each new one calls `prepare` first.
  ThreadPool(uint32_t threads, std::function<void()> prepare);
  ~ThreadPool();

  uint32_t size() const { return size_; }

  // Calls `task` with each of 0 to `count` - 1, on a thread of its own. `count` is at most size().
  void Run(uint32_t count, absl::FunctionRef<void(uint32_t)> task);

 private:
  struct alignas(64) Helper {
    std::atomic<uint32_t> assigned = 0;
    std::thread thread;
  };

  void Serve(Helper& helper, uint32_t index);

  uint32_t size_;
  std::function<void()> prepare_;
  std::vector<std::unique_ptr<Helper>> helpers_;
  // Null tells the helpers to end.
  const absl::FunctionRef<void(uint32_t)>* task_ = nullptr;
  std::atomic<uint32_t> unfinished_ = 0;
};

}  // namespace gpuferry
