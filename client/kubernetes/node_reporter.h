#pragma once

#include <deque>

#include "client/kubernetes/api_client.h"
#include "gpuferry/v1/health.pb.h"

namespace gpuferry {

// A Node's condition GPUUnfit, and its events.
class NodeReporter {
 public:
  enum class Severity { kNormal, kWarning };

  NodeReporter(const ApiClient& api, std::string node) : api_(api), node_(std::move(node)) {}

  // Returns the Node as it then stands. Turning unfit, or fit after that, also queues an event.
  absl::StatusOr<nlohmann::json> SetCondition(const v1::Health& health);

  void QueueEvent(Severity severity, const std::string& reason, const std::string& message);
  // Those that cannot be posted stay queued.
  absl::Status PostEvents();

 private:
  struct QueuedEvent {
    Severity severity;
    std::string reason;
    std::string message;
    std::string time;
  };

  const ApiClient& api_;
  const std::string node_;
  // Whether the last status other than Unknown was True.
  bool unfit_ = false;
  std::deque<QueuedEvent> events_;
};

}  // namespace gpuferry
