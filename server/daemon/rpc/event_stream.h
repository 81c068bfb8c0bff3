#pragma once

#include <grpcpp/support/server_callback.h>

#include <deque>

#include "server/daemon/runs/event_log.h"

namespace gpuferry {

// Writes a run's events to one client from a cursor. It holds no thread: it acts when the log has
// news or a write completes, and a slow client only falls behind. It reads the history only on
// `reads`. Tests give it another `Reactor`.
template <typename Response, typename Reactor = grpc::ServerWriteReactor<Response>>
class EventStream final : public Reactor,
                          public Watcher,
                          public std::enable_shared_from_this<EventStream<Response, Reactor>> {
 public:
  // Makes the status to end the call with.
  using Finisher = std::function<grpc::Status(const absl::Status&)>;

  // Make it with std::make_shared, and keep it until Begin. The call does not end before that.
  EventStream(EventLog& log, TaskQueue& reads, Finisher finisher)
      : log_(log), reads_(reads), finisher_(std::move(finisher)) {}

  // If `id` is an error, the call ends with it. `on_abandoned` is called if the client leaves
  // first, and must not block.
  void Begin(const absl::StatusOr<std::string>& id, uint64_t cursor,
             std::function<void()> on_abandoned) {
    id_ = id.value_or("");
    cursor_ = cursor;
    self_ = this->shared_from_this();
    log_.Subscribe(id_, self_);
    std::unique_lock lock(mutex_);
    on_abandoned_ = std::move(on_abandoned);
    if (outcome_ && on_abandoned_) on_abandoned_();
    if (!id.ok()) outcome_ = id.status();
    busy_ = false;
    Advance(lock);
  }

  void Wake() override {
    std::unique_lock lock(mutex_);
    may_have_more_ = true;
    Advance(lock);
  }

  void OnWriteDone(bool ok) override {
    std::unique_lock lock(mutex_);
    busy_ = false;
    if (!ok) outcome_ = absl::CancelledError();
    Advance(lock);
  }

  void OnCancel() override {
    std::unique_lock lock(mutex_);
    outcome_ = absl::CancelledError();
    if (on_abandoned_) on_abandoned_();
    Advance(lock);
  }

  void OnDone() override {
    log_.Unsubscribe(id_, this);
    const std::shared_ptr<EventStream> last = std::move(self_);
  }

 private:
  // gRPC may call back at once, so it is called without the lock.
  void Advance(std::unique_lock<std::mutex>& lock) {
    if (busy_) return;
    busy_ = outcome_ || !pending_.empty() || may_have_more_;
    if (outcome_) {
      const grpc::Status status = finisher_(*outcome_);
      lock.unlock();
      this->Finish(status);
    } else if (!pending_.empty()) {
      *response_.mutable_event() = std::move(pending_.front());
      pending_.pop_front();
      lock.unlock();
      this->StartWrite(&response_);
    } else if (std::exchange(may_have_more_, false)) {
      reads_.Post([stream = this->shared_from_this()] { stream->Refill(); });
    }
  }

  void Refill() {
    absl::StatusOr<EventPage> page = log_.Read(id_, cursor_);
    std::unique_lock lock(mutex_);
    busy_ = false;
    if (!page.ok() || (page->events.empty() && page->ended)) {
      outcome_ = outcome_.value_or(page.status());
    } else if (!page->events.empty()) {
      may_have_more_ = true;
      cursor_ += page->events.size();
      std::ranges::move(page->events, std::back_inserter(pending_));
    }
    Advance(lock);
  }

  EventLog& log_;
  TaskQueue& reads_;
  const Finisher finisher_;
  // Keeps the stream alive until gRPC is done with it.
  std::shared_ptr<EventStream> self_;
  // These three belong to whoever made it busy.
  std::string id_;
  uint64_t cursor_ = 0;
  Response response_;

  std::mutex mutex_;
  // Before Begin, during a read or a write, and from the end of the call on.
  bool busy_ = true;
  bool may_have_more_ = true;
  std::deque<v1::Event> pending_;
  std::optional<absl::Status> outcome_;
  std::function<void()> on_abandoned_;
};

}  // namespace gpuferry
