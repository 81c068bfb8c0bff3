#include "client/kubernetes/agent.h"

#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include "lib/base/text.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

using nlohmann::json;

// As in node-problem-detector's conditions, True is the problem.
constexpr const char* kCondition = "GPUUnfit";
constexpr const char* kEventsPath = "/api/v1/namespaces/default/events";
constexpr size_t kMostQueuedEvents = 20;
constexpr int kHeartbeatSteps = 30;
// Another node may have recovered, and left room under the cap.
constexpr int kHeldBackSteps = 6;

std::string StatusOf(const v1::Health& health) {
  if (health.fitness() == v1::FITNESS_UNFIT) return "True";
  return health.fitness() == v1::FITNESS_FIT ? "False" : "Unknown";
}

// For an unfit node, its cause: "LinkTrainedDown".
std::string ConditionReason(const v1::Health& health) {
  if (health.fitness() == v1::FITNESS_FIT) return "GPUFit";
  if (health.fitness() != v1::FITNESS_UNFIT) return "NoVerdict";
  std::string reason;
  for (const std::string& word : Split(NameOf(health.cause()), '-'))
    reason += absl::ascii_toupper(word[0]) + word.substr(1);
  return reason;
}

json ConditionOf(const json& node) {
  for (const json& condition : node.at("status").value("conditions", json::array())) {
    if (condition.at("type") == kCondition) return condition;
  }
  return json::object();
}

}  // namespace

void NodeAgent::Step(const v1::Health& health) {
  if (health.summary() == published_ && --steps_to_wait_ > 0) return;
  if (health.summary() != published_) spdlog::info("{}", Printable(health.summary()));
  published_ = health.summary();
  absl::Status status;
  try {
    status = Publish(health);
  } catch (const json::exception& error) {
    status = Error(absl::StatusCode::kUnknown, "unexpected answer from the API server: {}",
                   error.what());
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
  ASSIGN_OR_RETURN(const json node, SetCondition(health));
  absl::Status status = UpdateTaint(node, health);
  // Events that cannot be posted stay queued.
  for (; !events_.empty(); events_.pop_front()) {
    const absl::Status posted = api_.Send({"POST", kEventsPath, events_.front().dump()}).status();
    if (!posted.ok()) return status.ok() ? posted : status;
  }
  return status;
}

absl::StatusOr<json> NodeAgent::SetCondition(const v1::Health& health) {
  const std::string path = fmt::format("/api/v1/nodes/{}/status", node_);
  ASSIGN_OR_RETURN(const json before, api_.Get(path));
  const std::string was = ConditionOf(before).value("status", "");
  const std::string status = StatusOf(health);
  json condition = {{"type", kCondition},
                    {"status", status},
                    {"reason", ConditionReason(health)},
                    {"message", health.summary()},
                    {"lastHeartbeatTime", ApiTime()}};
  if (status != was) condition["lastTransitionTime"] = ApiTime();
  // This kind of patch merges conditions by type, and so leaves the kubelet's own alone.
  const json patch = {{"status", {{"conditions", json::array({condition})}}}};
  ASSIGN_OR_RETURN(json after, api_.Send({"PATCH", path, patch.dump(),
                                          "application/strategic-merge-patch+json"}));
  // A restart of the daemon passes through Unknown, which needs no event.
  unfit_ = unfit_ || was == "True";
  if (status == "True" && !std::exchange(unfit_, true))
    QueueEvent("Warning", kCondition, health.summary());
  if (status == "False" && std::exchange(unfit_, false))
    QueueEvent("Normal", "GPUFit", health.summary());
  return after;
}

absl::Status NodeAgent::UpdateTaint(const json& node, const v1::Health& health) {
  using Outcome = NodeTaint::Outcome;
  ASSIGN_OR_RETURN(const Outcome outcome, taint_.Reconcile(node, health));
  const bool was_held_back = std::exchange(held_back_, outcome.kind == Outcome::kHeldBack);
  if (held_back_ && !was_held_back) QueueEvent("Warning", "TaintCapReached", outcome.message);
  if (outcome.kind == Outcome::kTainted) QueueEvent("Warning", "Tainted", outcome.message);
  if (outcome.kind == Outcome::kUntainted) QueueEvent("Normal", "Untainted", outcome.message);
  return absl::OkStatus();
}

void NodeAgent::QueueEvent(const char* type, const char* reason, const std::string& message) {
  spdlog::info("{}: {}", reason, Printable(message));
  if (events_.size() == kMostQueuedEvents) events_.pop_front();
  // As the kubelet does, so that `kubectl describe node` finds it: in the default namespace, and
  // with the node's name for its UID.
  const std::string now = ApiTime();
  events_.push_back({{"metadata", {{"generateName", "gpuferry-"}}},
                     {"involvedObject", {{"kind", "Node"}, {"name", node_}, {"uid", node_}}},
                     {"source", {{"component", "gpuferry"}, {"host", node_}}},
                     {"type", type},
                     {"reason", reason},
                     {"message", message},
                     {"firstTimestamp", now},
                     {"lastTimestamp", now},
                     {"count", 1}});
}

}  // namespace gpuferry
