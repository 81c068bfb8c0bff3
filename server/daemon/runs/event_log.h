#pragma once

#include <map>
#include <memory>
#include <set>

#include "server/daemon/runs/task_queue.h"
#include "server/daemon/store/store.h"

namespace gpuferry {

class Watcher {
 public:
  virtual ~Watcher() = default;
  // The run may have new events. Must not block.
  virtual void Wake() = 0;
};

// Stores events, and then wakes their watchers from a thread of its own, so that no number of
// watchers holds up a run. Watchers read from a cursor.
class EventLog {
 public:
  explicit EventLog(Store& store) : store_(store) {}

  absl::Status Append(const std::string& id, const v1::Event& event);

  // Ends a run. If even that cannot be stored, its watchers get the error instead, until
  // RetryEndings succeeds.
  void End(const std::string& id, const v1::Ended& ended);
  // True if nothing is left to store.
  bool RetryEndings();

  absl::StatusOr<EventPage> Read(const std::string& id, uint64_t after_sequence);

  void Subscribe(const std::string& id, const std::shared_ptr<Watcher>& watcher);
  void Unsubscribe(const std::string& id, const Watcher* watcher);

 private:
  void Announce(const std::string& id);
  void WakeWatchers(const std::string& id);

  Store& store_;
  std::mutex mutex_;
  std::map<std::string, std::map<const Watcher*, std::weak_ptr<Watcher>>> watchers_;
  // The runs whose watchers are about to be woken.
  std::set<std::string> announced_;
  std::map<std::string, std::pair<v1::Ended, absl::Status>> unstored_endings_;
  TaskQueue wake_ups_;
};

}  // namespace gpuferry
