#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "lib/base/status.h"

namespace grpc {
class ClientContext;
}

namespace gpuferry::connect {

// Calls `tick` ten times a second for as long as it lives.
class Ticker {
 public:
  explicit Ticker(const std::function<void()>& tick);
  ~Ticker();

 private:
  std::promise<void> stop_;
  std::thread thread_;
};

// Ends the calls to a daemon that stays silent once its time is up. A frozen host keeps its
// connection open, so gRPC would wait for half a minute, and then the retries would begin.
class Watchdog {
 public:
  // `out_of_time` may be empty, and then it never gives up.
  explicit Watchdog(const std::function<bool()>& out_of_time);

  // Returns the status of `call`, which uses `context`; DEADLINE_EXCEEDED if the watchdog ended it.
  absl::Status Watch(grpc::ClientContext& context, const std::function<absl::Status()>& call);
  void HeardFromDaemon() { silent_ticks_ = 0; }
  // DEADLINE_EXCEEDED once it has given up, which is for good.
  absl::Status status() const;

 private:
  std::atomic<int> silent_ticks_ = 0;
  std::atomic<bool> gave_up_ = false;
  std::mutex mutex_;
  std::set<grpc::ClientContext*> calls_;
  std::optional<Ticker> ticker_;
};

}  // namespace gpuferry::connect
