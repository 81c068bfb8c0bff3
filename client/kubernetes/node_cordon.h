#pragma once

#include "client/kubernetes/api_client.h"
#include "gpuferry/v1/health.pb.h"

namespace gpuferry {

// Cordons an unfit node, up to a share of the DaemonSet's nodes. Unlike a taint of our own, a
// cordon lets in every DaemonSet, such as those that install the driver.
//
// A wrong verdict would reach every node at once. So they take turns through a Lease to count the
// nodes that have our label, and to join them.
class NodeCordon {
 public:
  struct Options {
    std::string node;
    // The DaemonSet and the Lease both have this namespace and name.
    std::string name_space;
    std::string name;
    // With 0, the node is left alone.
    uint64_t max_percent = 0;
  };

  struct Outcome {
    // With kStaysOut, the node is cordoned already, and somebody may uncordon it.
    enum Kind { kUnchanged, kCordoned, kStaysOut, kUncordoned, kHeldBack };

    Kind kind = kUnchanged;
    std::string message;
  };

  NodeCordon(const ApiClient& api, Options options) : api_(api), options_(std::move(options)) {}

  // `node` is the Node as just read. While the health is unknown, it stays in or out as it is.
  absl::StatusOr<Outcome> Reconcile(const nlohmann::json& node, v1::Fitness fitness);
  // Removes our label, old taint and cordon from any node. Another's cordon stays.
  absl::StatusOr<Outcome> Release(const nlohmann::json& node) const;
  bool IsHeldByAnotherRelease(const nlohmann::json& node) const;

 private:
  absl::StatusOr<Outcome> KeepOut(nlohmann::json node) const;
  // Each of these two says why the cap has no room for this node, or is empty if it has.
  absl::StatusOr<std::string> LabelWithinCap();
  absl::StatusOr<std::string> WhyFull() const;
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
