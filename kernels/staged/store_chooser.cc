#include "store_chooser.h"

#include <algorithm>

namespace gpuferry {
namespace {

// The very first also pays for new threads, so each way gets two.
constexpr unsigned kFirstTurns = 4;
constexpr unsigned kRetryEvery = 32;

}  // namespace

void StoreChooser::Begin(Time now) {
  const std::lock_guard lock(mutex_);
  Tick(now);
  ++sends_;
}

void StoreChooser::Sent(size_t bytes, Time now) {
  const std::lock_guard lock(mutex_);
  Tick(now);
  bytes_ += bytes;
  if (bytes_ < kTurnBytes) return;

  // One slow turn should not overturn the choice, so the last rate fades.
  double& rate = use_ == CopyUse::kSend ? streamed_rate_ : cached_rate_;
  rate = std::max(static_cast<double>(bytes_) / busy_.count(), 0.95 * rate);
  bytes_ = 0;
  busy_ = {};
  ++turn_;
  const bool cached = turn_ < kFirstTurns
                          ? turn_ % 2 == 1
                          : (cached_rate_ > streamed_rate_) != (turn_ % kRetryEvery == 0);
  use_ = cached ? CopyUse::kSendFromCache : CopyUse::kSend;
}

void StoreChooser::End(Time now) {
  const std::lock_guard lock(mutex_);
  Tick(now);
  --sends_;
}

void StoreChooser::Tick(Time now) {
  if (sends_ > 0) busy_ += now - last_tick_;
  last_tick_ = now;
}

}  // namespace gpuferry
