#pragma once

#include <optional>

#include "client/kubernetes/node_reporter.h"
#include "client/kubernetes/node_taint.h"

namespace gpuferry {

// Keeps a Node in step with the daemon's health. It calls the API server only for a change, after a
// failure, and as a heartbeat.
class NodeAgent {
 public:
  // It taints only if `options.max_percent` is above 0.
  NodeAgent(const ApiClient& api, const NodeTaint::Options& options, const Clock& clock);

  // Call it at each poll of the daemon. It logs what goes wrong, and tries again at the next.
  void Step(const v1::Health& health);

 private:
  absl::Status Publish(const v1::Health& health);
  absl::Status UpdateTaint(const nlohmann::json& node, const v1::Health& health);

  NodeReporter reporter_;
  std::optional<NodeTaint> taint_;
  std::string published_;
  int steps_to_wait_ = 0;
  bool held_back_ = false;
  absl::Status last_status_;
};

}  // namespace gpuferry
