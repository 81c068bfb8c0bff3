#include "server/daemon/runs/event_log.h"

#include "lib/model/errors.h"

namespace gpuferry {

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
  if (watchers_.contains(id) && announced_.insert(id).second)
    wake_ups_.Post([this, id] { WakeWatchers(id); });
}

void EventLog::WakeWatchers(const std::string& id) {
  std::unique_lock lock(mutex_);
  announced_.erase(id);
  if (!watchers_.contains(id)) return;
  const auto watchers = watchers_[id];
  lock.unlock();
  for (const auto& [address, weak] : watchers) {
    if (const std::shared_ptr<Watcher> watcher = weak.lock()) watcher->Wake();
  }
}

}  // namespace gpuferry
