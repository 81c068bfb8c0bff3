#include "server/worker/job_channel.h"

#include <algorithm>
#include <thread>
#include <utility>

namespace gpuferry {
namespace {

constexpr std::chrono::milliseconds kHeartbeatInterval{100};
constexpr std::chrono::milliseconds kWaitingStep{20};

// A case also has a fixed cost, counted as the bytes that could be moved in that time.
double Work(uint64_t cases, uint64_t bytes) {
  constexpr double kBytesPerCase = 64e6;
  return kBytesPerCase * static_cast<double>(cases) + static_cast<double>(bytes);
}

}  // namespace

void JobChannel::Send(const v1::Event& event) {
  if (held_) return held_->push_back(event);
  worker::v1::Reply reply;
  *reply.mutable_event() = event;
  send_(reply);
}

void JobChannel::Send(const v1::Finding& finding) {
  v1::Event event;
  *event.mutable_finding() = finding;
  Send(event);
}

void JobChannel::Send(const v1::Device& device) {
  v1::Event event;
  *event.mutable_device() = device;
  Send(event);
}

void JobChannel::Send(const v1::Measurement& measurement) {
  work_done_ += Work(1, measurement.bytes());
  v1::Event event;
  event.set_progress(std::min(1.0, work_done_ / work_planned_));
  *event.mutable_measurement() = measurement;
  Send(event);
}

void JobChannel::SendMeasuring(uint32_t gpu) {
  worker::v1::Reply reply;
  reply.set_measuring(gpu);
  send_(reply);
  for (const v1::Event& event : std::exchange(held_, {}).value_or(std::vector<v1::Event>()))
    Send(event);
}

void JobChannel::SendOpeningAhead() {
  worker::v1::Reply reply;
  reply.set_opening_ahead(true);
  send_(reply);
  held_.emplace();
}

void JobChannel::Plan(uint64_t cases, uint64_t bytes, const v1::Run* finished) {
  work_planned_ = Work(cases, bytes);
  if (finished != nullptr) {
    for (const v1::Measurement& done : finished->measurements())
      work_done_ += Work(1, done.bytes());
    work_planned_ += work_done_;
    return;
  }
  v1::Event event;
  event.mutable_plan()->set_measurements(static_cast<uint32_t>(cases));
  Send(event);
}

void JobChannel::Heartbeat() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_heartbeat_) return;
  next_heartbeat_ = now + kHeartbeatInterval;
  worker::v1::Reply heartbeat;
  heartbeat.set_heartbeat(true);
  send_(heartbeat);
}

absl::Status JobChannel::Checkpoint() {
  if (cancelled_) return absl::CancelledError("cancelled");
  Heartbeat();
  return absl::OkStatus();
}

absl::Status JobChannel::WaitUntil(const std::string& reason,
                                   const std::function<absl::StatusOr<bool>()>& ready) {
  for (bool said = false;; said = true) {
    ASSIGN_OR_RETURN(const bool done, ready());
    if (done) return absl::OkStatus();
    if (!said) {
      v1::Event event;
      event.mutable_waiting()->set_reason(reason);
      Send(event);
    }
    RETURN_IF_ERROR(Checkpoint());
    std::this_thread::sleep_for(kWaitingStep);
  }
}

}  // namespace gpuferry
