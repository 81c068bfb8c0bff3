#pragma once

#include "client/kubernetes/api_client.h"
#include "gpuferry/v1/health.pb.h"

namespace gpuferry {

// Keeps new pods off an unfit node, while no more than a share of the DaemonSet's nodes are
// tainted.
//
// A wrong verdict would reach every node at once. So they take turns through a Lease to count the
// tainted nodes and join them. A label mirrors the taint, since a list cannot select by taints.
class NodeTaint {
 public:
  struct Options {
    std::string node;
    // The DaemonSet and the Lease both have this namespace and name.
    std::string name_space;
    std::string name;
    // With 0, taints are left alone.
    uint64_t max_percent = 0;
  };

  struct Outcome {
    enum Kind { kUnchanged, kTainted, kUntainted, kHeldBack };

    Kind kind = kUnchanged;
    std::string message;
  };

  NodeTaint(const ApiClient& api, Options options) : api_(api), options_(std::move(options)) {}

  // `node` is the Node as just read. While the health is unknown, a taint stays as it is.
  absl::StatusOr<Outcome> Reconcile(const nlohmann::json& node, const v1::Health& health);

 private:
  absl::StatusOr<Outcome> TaintWithinCap(const nlohmann::json& node, const v1::Health& health);
  // Why no further node may be tainted. Empty if one may.
  absl::StatusOr<std::string> WhyFull() const;
  absl::StatusOr<Outcome> Taint(const nlohmann::json& node, const v1::Health& health) const;
  absl::Status Write(const nlohmann::json& node, const nlohmann::json& label,
                     const nlohmann::json& taints) const;
  // Returns the Lease, now held.
  absl::StatusOr<nlohmann::json> AcquireLease();
  std::string LeasePath() const;

  const ApiClient& api_;
  const Options options_;
  // Another node's hold on the Lease, and since when we have seen it. Their clocks may differ.
  std::string seen_version_;
  double seen_since_ = 0;
};

}  // namespace gpuferry
