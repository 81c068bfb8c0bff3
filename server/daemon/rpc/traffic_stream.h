#pragma once

#include <grpcpp/support/server_callback.h>

#include "server/daemon/traffic/monitor.h"

namespace gpuferry {

// Writes readings to one client. One that comes during a write is dropped, so a slow client holds
// no thread and no queue.
class TrafficStream final : public grpc::ServerWriteReactor<v1::WatchTrafficResponse>,
                            public TrafficWatcher {
 public:
  using Finisher = std::function<grpc::Status(const absl::Status&)>;

  // The stream lives until gRPC is done with it.
  static std::shared_ptr<TrafficStream> Make(Finisher finisher) {
    const auto stream = std::make_shared<TrafficStream>();
    stream->finisher_ = std::move(finisher);
    return stream->self_ = stream;
  }

  // The call does not end before this. If `allowed` is an error, it ends with that.
  void Begin(const absl::Status& allowed) { EndWrite(allowed); }

  void OnReading(const absl::StatusOr<v1::Traffic>& reading) override {
    std::unique_lock lock(mutex_);
    outcome_.Update(reading.status());
    if (std::exchange(busy_, true)) return;
    if (!outcome_.ok()) return End(lock);
    *response_.mutable_traffic() = *reading;
    lock.unlock();
    StartWrite(&response_);
  }

  void OnWriteDone(bool ok) override { EndWrite(ok ? absl::OkStatus() : absl::CancelledError()); }
  void OnCancel() override { OnReading(absl::CancelledError()); }
  void OnDone() override { const std::shared_ptr<TrafficStream> last = std::move(self_); }

 private:
  void EndWrite(const absl::Status& status) {
    std::unique_lock lock(mutex_);
    outcome_.Update(status);
    busy_ = !outcome_.ok();
    if (busy_) End(lock);
  }

  // gRPC may call back at once, so it is called without the lock.
  void End(std::unique_lock<std::mutex>& lock) {
    const grpc::Status status = finisher_(outcome_);
    lock.unlock();
    Finish(status);
  }

  Finisher finisher_;
  std::shared_ptr<TrafficStream> self_;
  std::mutex mutex_;
  // Before Begin, during a write, and from the end of the call on.
  bool busy_ = true;
  absl::Status outcome_;
  v1::WatchTrafficResponse response_;
};

}  // namespace gpuferry
