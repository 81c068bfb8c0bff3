#include "client/kubernetes/clean_up.h"

#include "client/kubernetes/agent.h"

namespace gpuferry {
namespace {

using nlohmann::json;

absl::Status CleanUpNode(const ApiClient& api, const NodeCordon& cordon, json node) {
  if (cordon.IsHeldByAnotherRelease(node)) return absl::OkStatus();
  if (!ConditionOf(node).empty()) {
    const auto name = node.at("metadata").at("name").get<std::string>();
    ASSIGN_OR_RETURN(node, api.PatchCondition(name, {{"type", kCondition}, {"$patch", "delete"}}));
  }
  return cordon.Release(node).status();
}

}  // namespace

absl::Status CleanUpNodes(const ApiClient& api, const std::string& release) {
  const NodeCordon cordon(api, {.name = release});
  absl::Status status;
  try {
    std::string next;
    do {
      ASSIGN_OR_RETURN(const json page, api.Get("/api/v1/nodes?limit=100&continue=" + next));
      // One node's failure does not hold up the rest. The Job then runs again.
      for (const json& node : page.at("items")) status.Update(CleanUpNode(api, cordon, node));
      next = page.at("metadata").value("continue", "");
    } while (!next.empty());
  } catch (const json::exception& error) {
    return UnexpectedAnswer(error);
  }
  return status;
}

}  // namespace gpuferry
