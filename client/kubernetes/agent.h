#pragma once

#include <nlohmann/json.hpp>

#include <deque>

#include "client/kubernetes/node_taint.h"

namespace gpuferry {

// Keeps a Node's condition, events and taint in step with the daemon's health. It calls the API
// server only for a change, after a failure, and as a heartbeat.
class NodeAgent {
 public:
  NodeAgent(const ApiClient& api, const NodeTaint::Options& options)
      : api_(api), node_(options.node), taint_(api, options) {}

  // Call it at each poll of the daemon. It logs what goes wrong, and tries again at the next.
  void Step(const v1::Health& health);

 private:
  absl::Status Publish(const v1::Health& health);
  // Returns the Node as it then stands.
  absl::StatusOr<nlohmann::json> SetCondition(const v1::Health& health);
  absl::Status UpdateTaint(const nlohmann::json& node, const v1::Health& health);
  // `type` is "Normal" or "Warning".
  void QueueEvent(const char* type, const char* reason, const std::string& message);

  const ApiClient& api_;
  const std::string node_;
  NodeTaint taint_;
  std::string published_;
  int steps_to_wait_ = 0;
  // Whether the last status other than Unknown was True.
  bool unfit_ = false;
  bool held_back_ = false;
  std::deque<nlohmann::json> events_;
  absl::Status last_status_;
};

}  // namespace gpuferry
