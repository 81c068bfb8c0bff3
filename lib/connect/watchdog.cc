#include "lib/connect/watchdog.h"

#include <grpcpp/client_context.h>

#include "lib/connect/retry.h"

namespace gpuferry::connect {
namespace {

// Counted in ticks, so that a client that was itself held up does not blame the host.
constexpr int kMostSilentTicks = 10;

}  // namespace

Watchdog::Call::Call(Watchdog& watchdog, grpc::ClientContext& context)
    : watchdog_(watchdog), context_(context) {
  const std::lock_guard guard(watchdog_.mutex_);
  watchdog_.calls_.insert(&context_);
  if (!watchdog_.status_.ok()) context_.TryCancel();
}

Watchdog::Call::~Call() {
  const std::lock_guard guard(watchdog_.mutex_);
  watchdog_.calls_.erase(&context_);
}

absl::Status Watchdog::Call::Finish(const absl::Status& status) {
  if (!IsLostConnection(status)) watchdog_.HeardFromDaemon();
  if (absl::IsCancelled(status)) RETURN_IF_ERROR(watchdog_.status());
  return status;
}

void Watchdog::Tick() {
  const bool counts = out_of_time();
  const std::lock_guard guard(mutex_);
  silent_ticks_ = counts ? silent_ticks_ + 1 : 0;
  if (silent_ticks_ != kMostSilentTicks) return;
  status_ = absl::DeadlineExceededError("no answer in time");
  for (grpc::ClientContext* call : calls_) call->TryCancel();
}

void Watchdog::HeardFromDaemon() {
  const std::lock_guard guard(mutex_);
  silent_ticks_ = 0;
}

absl::Status Watchdog::status() const {
  const std::lock_guard guard(mutex_);
  return status_;
}

}  // namespace gpuferry::connect
