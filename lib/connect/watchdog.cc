#include "lib/connect/watchdog.h"

#include <grpcpp/client_context.h>

#include "lib/connect/retry.h"

namespace gpuferry::connect {

Ticker::Ticker(const std::function<void()>& tick)
    : thread_([tick, stop = stop_.get_future()] {
        while (stop.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) tick();
      }) {}

Ticker::~Ticker() {
  stop_.set_value();
  thread_.join();
}

Watchdog::Watchdog(const std::function<bool()>& out_of_time) {
  // Counted in ticks, so that a client that was itself held up does not blame the host.
  constexpr int kMostSilentTicks = 10;
  if (!out_of_time) return;
  ticker_.emplace([this, out_of_time] {
    if (!out_of_time()) silent_ticks_ = 0;
    if (silent_ticks_++ != kMostSilentTicks) return;
    const std::lock_guard guard(mutex_);
    gave_up_ = true;
    for (grpc::ClientContext* call : calls_) call->TryCancel();
  });
}

absl::Status Watchdog::Watch(grpc::ClientContext& context,
                             const std::function<absl::Status()>& call) {
  std::unique_lock lock(mutex_);
  RETURN_IF_ERROR(status());
  calls_.insert(&context);
  lock.unlock();
  const absl::Status outcome = call();
  lock.lock();
  calls_.erase(&context);
  if (!IsLostConnection(outcome)) HeardFromDaemon();
  return absl::IsCancelled(outcome) && gave_up_ ? status() : outcome;
}

absl::Status Watchdog::status() const {
  return gave_up_ ? absl::DeadlineExceededError("no answer in time") : absl::OkStatus();
}

}  // namespace gpuferry::connect
