#pragma once

#include <functional>
#include <mutex>
#include <set>

#include "lib/base/status.h"

namespace grpc {
class ClientContext;
}

namespace gpuferry::connect {

// Ends the calls to a daemon that stays silent once its time is up. A frozen host keeps its
// connection open, so gRPC would wait for half a minute, and then the retries would begin.
class Watchdog {
 public:
  // Puts one call under the watchdog for as long as this lives.
  class Call {
   public:
    Call(Watchdog& watchdog, grpc::ClientContext& context);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    // Takes the call's status, and makes it DEADLINE_EXCEEDED if the watchdog ended it.
    absl::Status Finish(const absl::Status& status);

   private:
    Watchdog& watchdog_;
    grpc::ClientContext& context_;
  };

  // `out_of_time` may be empty, and then it never gives up.
  explicit Watchdog(std::function<bool()> out_of_time) : out_of_time_(std::move(out_of_time)) {}

  // To be called ten times a second.
  void Tick();
  void HeardFromDaemon();

  bool out_of_time() const { return out_of_time_ && out_of_time_(); }
  // DEADLINE_EXCEEDED once it has given up, which is for good.
  absl::Status status() const;

 private:
  const std::function<bool()> out_of_time_;

  mutable std::mutex mutex_;
  std::set<grpc::ClientContext*> calls_;
  int silent_ticks_ = 0;
  absl::Status status_;
};

}  // namespace gpuferry::connect
