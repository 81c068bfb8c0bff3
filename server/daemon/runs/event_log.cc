#include "server/daemon/runs/event_log.h"

#include "lib/model/errors.h"

namespace gpuferry {

EventLog::EventLog(Store& store) : store_(store), dispatcher_(&EventLog::Dispatch, this) {}

EventLog::~EventLog() {
  {
    const std::lock_guard guard(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  dispatcher_.join();
}

absl::Status EventLog::Append(const std::string& id, const v1::Event& event) {
  RETURN_IF_ERROR(store_.Append(id, event));
  Announce(id);
  return absl::OkStatus();
}

void EventLog::End(const std::string& id, const v1::Ended& ended) {
  v1::Event event;
  *event.mutable_ended() = ended;
  const absl::Status status = store_.Append(id, event);
  {
    const std::lock_guard guard(mutex_);
    unstored_endings_.erase(id);
    if (ReasonOf(status) == v1::ERROR_REASON_HISTORY_UNUSABLE ||
        ReasonOf(status) == v1::ERROR_REASON_HISTORY_DAMAGED)
      unstored_endings_[id] = {ended, status};
  }
  Announce(id);
}

bool EventLog::RetryEndings() {
  std::unique_lock lock(mutex_);
  const auto endings = unstored_endings_;
  lock.unlock();
  for (const auto& [id, ending] : endings) End(id, ending.first);
  lock.lock();
  return unstored_endings_.empty();
}

absl::StatusOr<EventPage> EventLog::Read(const std::string& id, uint64_t after_sequence) {
  constexpr uint32_t kBatch = 32;
  absl::Status unstored;
  {
    const std::lock_guard guard(mutex_);
    if (const auto found = unstored_endings_.find(id); found != unstored_endings_.end())
      unstored = found->second.second;
  }
  ASSIGN_OR_RETURN(EventPage page, store_.Events(id, after_sequence, kBatch));
  if (page.events.empty() && !page.ended) RETURN_IF_ERROR(unstored);
  return page;
}

void EventLog::Subscribe(const std::string& id, const std::shared_ptr<Watcher>& watcher) {
  const std::lock_guard guard(mutex_);
  watchers_[id][watcher.get()] = watcher;
}

void EventLog::Unsubscribe(const std::string& id, const Watcher* watcher) {
  const std::lock_guard guard(mutex_);
  watchers_[id].erase(watcher);
  if (watchers_[id].empty()) watchers_.erase(id);
}

void EventLog::Announce(const std::string& id) {
  const std::lock_guard guard(mutex_);
  if (watchers_.contains(id) && announced_.insert(id).second) changed_.notify_one();
}

void EventLog::Dispatch() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return stopping_ || !announced_.empty(); });
    if (stopping_) return;
    std::vector<std::weak_ptr<Watcher>> woken;
    for (const std::string& id : std::exchange(announced_, {})) {
      const auto found = watchers_.find(id);
      if (found == watchers_.end()) continue;
      for (const auto& [address, watcher] : found->second) woken.push_back(watcher);
    }
    lock.unlock();
    for (const std::weak_ptr<Watcher>& weak : woken) {
      if (const std::shared_ptr<Watcher> watcher = weak.lock()) watcher->Wake();
    }
    lock.lock();
  }
}

}  // namespace gpuferry
