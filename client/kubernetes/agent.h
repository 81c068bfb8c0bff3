#pragma once

#include <nlohmann/json.hpp>

#include <deque>

#include "client/kubernetes/node_cordon.h"

namespace gpuferry {

// As in node-problem-detector's conditions, True is the problem.
inline constexpr const char* kCondition = "GPUUnfit";
// Empty if the Node has no such condition.
nlohmann::json ConditionOf(const nlohmann::json& node);

// Keeps a Node's condition, events and cordon in step with the daemon's health. It calls the API
// server for a change, after a failure, and as a heartbeat. Only a node that it keeps out is read
// at every step, so the cap also bounds that load.
class NodeAgent {
 public:
  NodeAgent(const ApiClient& api, const NodeCordon::Options& options)
      : api_(api), node_(options.node), cordon_(api, options) {}

  // Call it at each poll of the daemon. It logs what goes wrong, and tries again at the next.
  void Step(const v1::Health& health);

 private:
  absl::Status Publish(const v1::Health& health, bool renew_condition);
  // Returns the Node as it then stands.
  absl::StatusOr<nlohmann::json> SetCondition(const nlohmann::json& node, const v1::Health& health);
  absl::Status UpdateCordon(const nlohmann::json& node, const v1::Health& health);
  // `type` is "Normal" or "Warning".
  void QueueEvent(const char* type, const char* reason, const std::string& message);

  const ApiClient& api_;
  const std::string node_;
  NodeCordon cordon_;
  std::string published_;
  int steps_to_wait_ = 0;
  // Whether the last status other than Unknown was True.
  bool unfit_ = false;
  NodeCordon::Outcome::Kind outcome_ = NodeCordon::Outcome::kUnchanged;
  std::deque<nlohmann::json> events_;
  absl::Status last_status_;
};

}  // namespace gpuferry
