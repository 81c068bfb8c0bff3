#pragma once

#include "client/kubernetes/api_client.h"

namespace gpuferry {

// Removes the condition, cordon, label and old taint from every Node, except those that a release
// of another name keeps out. An agent cannot do this as it stops: it cannot tell an uninstall from
// a restart, Helm has already taken its rights, and a node that is down has no agent.
absl::Status CleanUpNodes(const ApiClient& api, const std::string& release);

}  // namespace gpuferry
