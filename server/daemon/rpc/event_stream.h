#pragma once

#include <grpcpp/support/server_callback.h>

#include <deque>

#include "server/daemon/runs/event_log.h"

namespace gpuferry {

// Writes a run's events to one client from a cursor. It holds no thread: it acts when the log has
// news or a write completes, and a slow client only falls behind. Tests give it another `Reactor`.
template <typename Response, typename Reactor = grpc::ServerWriteReactor<Response>>
class EventStream final : public Reactor, public Watcher {
 public:
  // Makes the status to end the call with.
  using Finisher = std::function<grpc::Status(const absl::Status&)>;

  // If `id` is an error, the call ends with it. `on_abandoned` is called if the client leaves
  // first.
  static EventStream* Start(EventLog& log, const absl::StatusOr<std::string>& id, uint64_t cursor,
                            Finisher finisher, std::function<void()> on_abandoned) {
    std::shared_ptr<EventStream> stream(
        new EventStream(log, id, cursor, std::move(finisher), std::move(on_abandoned)));
    stream->self_ = stream;
    log.Subscribe(stream->id_, stream);
    stream->Wake();
    return stream.get();
  }

  void Wake() override {
    std::unique_lock lock(mutex_);
    if (writing_ || finished_) return;
    if (!outcome_ && pending_.empty()) Refill();
    // gRPC may call back at once, so it is called without the lock.
    if (outcome_) {
      finished_ = true;
      const grpc::Status status = finisher_(*outcome_);
      lock.unlock();
      this->Finish(status);
    } else if (!pending_.empty()) {
      *response_.mutable_event() = std::move(pending_.front());
      pending_.pop_front();
      writing_ = true;
      lock.unlock();
      this->StartWrite(&response_);
    }
  }

  void OnWriteDone(bool ok) override {
    {
      const std::lock_guard guard(mutex_);
      writing_ = false;
      if (!ok) outcome_ = absl::CancelledError();
    }
    Wake();
  }

  void OnCancel() override {
    {
      const std::lock_guard guard(mutex_);
      outcome_ = absl::CancelledError();
    }
    if (on_abandoned_) on_abandoned_();
    Wake();
  }

  void OnDone() override {
    log_.Unsubscribe(id_, this);
    const std::shared_ptr<EventStream> last = std::move(self_);
  }

 private:
  EventStream(EventLog& log, const absl::StatusOr<std::string>& id, uint64_t cursor,
              Finisher finisher, std::function<void()> on_abandoned)
      : log_(log),
        id_(id.value_or("")),
        finisher_(std::move(finisher)),
        on_abandoned_(std::move(on_abandoned)),
        cursor_(cursor) {
    if (!id.ok()) outcome_ = id.status();
  }

  void Refill() {
    absl::StatusOr<EventPage> page = log_.Read(id_, cursor_);
    if (!page.ok() || (page->events.empty() && page->ended)) {
      outcome_ = page.status();
      return;
    }
    cursor_ += page->events.size();
    std::ranges::move(page->events, std::back_inserter(pending_));
  }

  EventLog& log_;
  const std::string id_;
  const Finisher finisher_;
  const std::function<void()> on_abandoned_;
  // Keeps the stream alive until gRPC is done with it.
  std::shared_ptr<EventStream> self_;

  std::mutex mutex_;
  uint64_t cursor_;
  std::deque<v1::Event> pending_;
  Response response_;
  std::optional<absl::Status> outcome_;
  bool writing_ = false;
  bool finished_ = false;
};

}  // namespace gpuferry
