#include "client/kubernetes/agent.h"

#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include "lib/base/text.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

using nlohmann::json;
using CordonOutcome = NodeCordon::Outcome;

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

}  // namespace

json ConditionOf(const json& node) {
  for (const json& condition : node.at("status").value("conditions", json::array())) {
    if (condition.at("type") == kCondition) return condition;
  }
  return json::object();
}

void NodeAgent::Step(const v1::Health& health) {
  const bool due = health.summary() != published_ || --steps_to_wait_ <= 0;
  if (!due && outcome_ != CordonOutcome::kCordoned && outcome_ != CordonOutcome::kStaysOut) return;
  if (health.summary() != published_) spdlog::info("{}", Printable(health.summary()));
  published_ = health.summary();
  absl::Status status;
  try {
    status = Publish(health, due);
  } catch (const json::exception& error) {
    status = UnexpectedAnswer(error);
  }
  if (due) steps_to_wait_ = kHeartbeatSteps;
  if (outcome_ == CordonOutcome::kHeldBack) steps_to_wait_ = kHeldBackSteps;
  if (!status.ok()) steps_to_wait_ = 0;
  // Losing a race is routine.
  if (absl::IsAborted(status) || std::exchange(last_status_, status) == status) return;
  if (status.ok()) {
    spdlog::info("the node is up to date again");
  } else {
    spdlog::warn("{}", Printable(MessageOf(status)));
  }
}

absl::Status NodeAgent::Publish(const v1::Health& health, bool renew_condition) {
  ASSIGN_OR_RETURN(json node, api_.Get(NodePath(node_) + "/status"));
  if (renew_condition) {
    ASSIGN_OR_RETURN(node, SetCondition(node, health));
  }
  absl::Status status = UpdateCordon(node, health);
  // Events that cannot be posted stay queued.
  for (; !events_.empty(); events_.pop_front()) {
    const absl::Status posted = api_.Send({"POST", kEventsPath, events_.front().dump()}).status();
    if (!posted.ok()) return status.ok() ? posted : status;
  }
  return status;
}

absl::StatusOr<json> NodeAgent::SetCondition(const json& node, const v1::Health& health) {
  const std::string was = ConditionOf(node).value("status", "");
  const std::string status = StatusOf(health);
  json condition = {{"type", kCondition},
                    {"status", status},
                    {"reason", ConditionReason(health)},
                    {"message", health.summary()},
                    {"lastHeartbeatTime", ApiTime()}};
  if (status != was) condition["lastTransitionTime"] = ApiTime();
  ASSIGN_OR_RETURN(json after, api_.PatchCondition(node_, condition));
  // A restart of the daemon passes through Unknown, which needs no event.
  unfit_ = unfit_ || was == "True";
  if (status == "True" && !std::exchange(unfit_, true))
    QueueEvent("Warning", kCondition, health.summary());
  if (status == "False" && std::exchange(unfit_, false))
    QueueEvent("Normal", "GPUFit", health.summary());
  return after;
}

absl::Status NodeAgent::UpdateCordon(const json& node, const v1::Health& health) {
  ASSIGN_OR_RETURN(const CordonOutcome now, cordon_.Reconcile(node, health.fitness()));
  // Users' alerts match these reasons, which are named after the chart's `taint` values.
  if (now.kind == CordonOutcome::kHeldBack && outcome_ != now.kind)
    QueueEvent("Warning", "TaintCapReached", now.message);
  if (now.kind == CordonOutcome::kCordoned) QueueEvent("Warning", "Tainted", now.message);
  if (now.kind == CordonOutcome::kUncordoned) QueueEvent("Normal", "Untainted", now.message);
  outcome_ = now.kind;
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
