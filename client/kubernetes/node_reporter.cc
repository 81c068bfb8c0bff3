#include "client/kubernetes/node_reporter.h"

#include <absl/strings/ascii.h>
#include <nlohmann/json.hpp>
#include <spdlog/spdlog.h>

#include "lib/base/text.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

using nlohmann::json;

// As in node-problem-detector's conditions, True is the problem.
constexpr const char* kCondition = "GPUUnfit";
constexpr size_t kMostQueuedEvents = 20;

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

absl::StatusOr<json> NodeReporter::SetCondition(const v1::Health& health) {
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
  ASSIGN_OR_RETURN(json after,
                   api_.Patch(path, ApiClient::PatchType::kStrategicMerge,
                              {{"status", {{"conditions", json::array({condition})}}}}));
  // A restart of the daemon passes through Unknown, which is no news.
  unfit_ = unfit_ || was == "True";
  if (status == "True" && !std::exchange(unfit_, true))
    QueueEvent(Severity::kWarning, kCondition, health.summary());
  if (status == "False" && std::exchange(unfit_, false))
    QueueEvent(Severity::kNormal, "GPUFit", health.summary());
  return after;
}

void NodeReporter::QueueEvent(Severity severity, const std::string& reason,
                              const std::string& message) {
  spdlog::info("{}: {}", reason, Printable(message));
  if (events_.size() == kMostQueuedEvents) events_.pop_front();
  events_.push_back({severity, reason, message, ApiTime()});
}

absl::Status NodeReporter::PostEvents() {
  for (; !events_.empty(); events_.pop_front()) {
    const QueuedEvent& event = events_.front();
    // As the kubelet does, so that `kubectl describe node` finds it: in the default namespace, and
    // with the node's name for its UID.
    const json body = {{"metadata", {{"generateName", "gpuferry-"}}},
                       {"involvedObject", {{"kind", "Node"}, {"name", node_}, {"uid", node_}}},
                       {"source", {{"component", "gpuferry"}, {"host", node_}}},
                       {"type", event.severity == Severity::kWarning ? "Warning" : "Normal"},
                       {"reason", event.reason},
                       {"message", event.message},
                       {"firstTimestamp", event.time},
                       {"lastTimestamp", event.time},
                       {"count", 1}};
    RETURN_IF_ERROR(api_.Create("/api/v1/namespaces/default/events", body).status());
  }
  return absl::OkStatus();
}

}  // namespace gpuferry
