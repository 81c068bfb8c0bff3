#include "client/kubernetes/agent.h"

#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr int kHeartbeatSteps = 30;
// Another node may have recovered, and left room under the cap.
constexpr int kHeldBackSteps = 6;

}  // namespace

NodeAgent::NodeAgent(const ApiClient& api, const NodeTaint::Options& options, const Clock& clock)
    : reporter_(api, options.node) {
  if (options.max_percent > 0) taint_.emplace(api, options, clock);
}

void NodeAgent::Step(const v1::Health& health) {
  if (health.summary() == published_ && --steps_to_wait_ > 0) return;
  if (health.summary() != published_) spdlog::info("{}", Printable(health.summary()));
  published_ = health.summary();
  absl::Status status;
  try {
    status = Publish(health);
  } catch (const nlohmann::json::exception& error) {
    status = Error(absl::StatusCode::kUnknown, "the API server's answer is odd: {}", error.what());
  }
  steps_to_wait_ = !status.ok() ? 0 : held_back_ ? kHeldBackSteps : kHeartbeatSteps;
  // Losing a race is routine.
  if (absl::IsAborted(status) || std::exchange(last_status_, status) == status) return;
  if (status.ok()) {
    spdlog::info("the node is up to date again");
  } else {
    spdlog::warn("{}", Printable(MessageOf(status)));
  }
}

absl::Status NodeAgent::Publish(const v1::Health& health) {
  ASSIGN_OR_RETURN(const nlohmann::json node, reporter_.SetCondition(health));
  absl::Status status = UpdateTaint(node, health);
  status.Update(reporter_.PostEvents());
  return status;
}

absl::Status NodeAgent::UpdateTaint(const nlohmann::json& node, const v1::Health& health) {
  using Outcome = NodeTaint::Outcome;
  using Severity = NodeReporter::Severity;
  if (!taint_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Outcome outcome, taint_->Reconcile(node, health));
  const bool was_held_back = std::exchange(held_back_, outcome.kind == Outcome::kHeldBack);
  if (held_back_ && !was_held_back)
    reporter_.QueueEvent(Severity::kWarning, "TaintCapReached", outcome.message);
  if (outcome.kind == Outcome::kTainted)
    reporter_.QueueEvent(Severity::kWarning, "Tainted", outcome.message);
  if (outcome.kind == Outcome::kUntainted)
    reporter_.QueueEvent(Severity::kNormal, "Untainted", outcome.message);
  return absl::OkStatus();
}

}  // namespace gpuferry
