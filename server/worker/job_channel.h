#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

using ReplySink = std::function<void(const worker::v1::Reply&)>;

// What a job tells the daemon, and how it learns that it has been cancelled.
class JobChannel {
 public:
  JobChannel(const std::atomic<bool>& cancelled, const ReplySink& send)
      : cancelled_(cancelled), send_(send) {}

  void Send(const v1::Finding& finding);
  void Send(const v1::Device& device);
  // With the share of the planned work that is now done.
  void Send(const v1::Measurement& measurement);
  // From now on, a hang or a crash is that GPU's. It also sends the events that were held back.
  void SendMeasuring(uint32_t gpu);
  // From now on, it could be either of two GPUs', and the daemon would have them measured again. So
  // events are held back.
  void SendOpeningAhead();

  // Plans that many cases and bytes. A resumed job passes the measurements that it starts with, and
  // sends no second plan.
  void Plan(uint64_t cases, uint64_t bytes, const v1::Run* finished);

  // Sends one if it is due.
  void Heartbeat();
  // A heartbeat, at a point where the job can stop. An error means that it must end with it.
  absl::Status Checkpoint();
  // The daemon's timeout ends the wait.
  absl::Status WaitUntil(const std::string& reason,
                         const std::function<absl::StatusOr<bool>()>& ready);

 private:
  void Send(const v1::Event& event);

  const std::atomic<bool>& cancelled_;
  const ReplySink& send_;
  std::chrono::steady_clock::time_point next_heartbeat_;
  std::optional<std::vector<v1::Event>> held_;
  double work_planned_ = 1;
  double work_done_ = 0;
};

}  // namespace gpuferry
