#include "server/worker/neighbour_watch.h"

namespace gpuferry {
namespace {

constexpr std::chrono::milliseconds kInterval{250};

}  // namespace

std::optional<std::string> ConfirmedOtherUse(Machine& machine, const v1::Device& device) {
  if (!machine.OtherUse(device)) return std::nullopt;
  std::this_thread::sleep_for(kInterval);
  return machine.OtherUse(device);
}

NeighbourWatch::NeighbourWatch(Machine& machine, v1::Device device, bool busy_already)
    : machine_(machine),
      device_(std::move(device)),
      busy_(busy_already),
      disturbed_(busy_already),
      thread_(&NeighbourWatch::Watch, this) {}

NeighbourWatch::~NeighbourWatch() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  thread_.join();
}

bool NeighbourWatch::TakeDisturbance() { return disturbed_.exchange(busy_) || busy_; }

void NeighbourWatch::Watch() {
  std::unique_lock lock(mutex_);
  while (!stop_.wait_for(lock, kInterval, [this] { return stopping_; })) {
    lock.unlock();
    busy_ = (busy_ ? machine_.OtherUse(device_) : ConfirmedOtherUse(machine_, device_)).has_value();
    if (busy_) disturbed_ = true;
    lock.lock();
  }
}

}  // namespace gpuferry
