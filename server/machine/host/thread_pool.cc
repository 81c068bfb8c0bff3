#include "server/machine/host/thread_pool.h"

#include <chrono>

namespace gpuferry {
namespace {

void WaitForChange(const std::atomic<uint32_t>& value, uint32_t old) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value.load() == old && std::chrono::steady_clock::now() < give_up) {
  }
  value.wait(old);
}

}  // namespace

ThreadPool::ThreadPool(uint32_t threads, std::function<void()> prepare)
    : size_(threads), prepare_(std::move(prepare)) {}

ThreadPool::~ThreadPool() {
  task_ = nullptr;
  for (const std::unique_ptr<Helper>& helper : helpers_) {
    ++helper->assigned;
    helper->assigned.notify_one();
    helper->thread.join();
  }
}

void ThreadPool::Run(uint32_t count, absl::FunctionRef<void(uint32_t)> task) {
  if (count == 0) return;
  while (helpers_.size() + 1 < count) {
    Helper& helper = *helpers_.emplace_back(std::make_unique<Helper>());
    helper.thread = std::thread(&ThreadPool::Serve, this, std::ref(helper), helpers_.size());
  }
  task_ = &task;
  unfinished_ = count - 1;
  for (uint32_t i = 0; i + 1 < count; ++i) {
    ++helpers_[i]->assigned;
    helpers_[i]->assigned.notify_one();
  }
  task(0);
  for (uint32_t left = unfinished_; left != 0; left = unfinished_) WaitForChange(unfinished_, left);
  task_ = nullptr;
}

void ThreadPool::Serve(Helper& helper, uint32_t index) {
  prepare_();
  for (uint32_t done = 0;; ++done) {
    WaitForChange(helper.assigned, done);
    if (task_ == nullptr) return;
    (*task_)(index);
    if (--unfinished_ == 0) unfinished_.notify_one();
  }
}

}  // namespace gpuferry
