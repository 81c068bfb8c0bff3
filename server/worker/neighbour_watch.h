#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "server/gpu/machine.h"

namespace gpuferry {

// What else uses the GPU. Asks twice, since a process that is exiting is listed a little longer.
std::optional<std::string> ConfirmedOtherUse(Machine& machine, const v1::Device& device);

// Polls for other processes on a GPU, from a thread of its own, for as long as it lives.
class NeighbourWatch {
 public:
  NeighbourWatch(Machine& machine, v1::Device device, bool busy_already);
  ~NeighbourWatch();

  bool busy() const { return busy_; }

  // Whether the GPU has been busy at any time since the last call.
  bool TakeDisturbance();

 private:
  void Watch();

  Machine& machine_;
  const v1::Device device_;
  std::atomic<bool> busy_;
  std::atomic<bool> disturbed_;
  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace gpuferry
