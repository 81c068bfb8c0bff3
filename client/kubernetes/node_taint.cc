#include "client/kubernetes/node_taint.h"

#include <nlohmann/json.hpp>

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

using nlohmann::json;

// Of both the taint and the label.
constexpr const char* kKey = "gpuferry/unfit";
// Several times what a holder's four calls can take.
constexpr int kLeaseSeconds = 120;
constexpr const char* kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

json TaintsOf(const json& node) { return node.at("spec").value("taints", json::array()); }

json OtherTaints(const json& node) {
  json others = json::array();
  for (const json& taint : TaintsOf(node)) {
    if (taint.at("key") != kKey) others.push_back(taint);
  }
  return others;
}

// In a patch, it makes the write fail if the object has changed since.
json SameVersionAs(const json& object) {
  return {{"resourceVersion", object.at("metadata").at("resourceVersion")}};
}

}  // namespace

absl::StatusOr<NodeTaint::Outcome> NodeTaint::Reconcile(const json& node,
                                                        const v1::Health& health) {
  if (options_.max_percent == 0) return Outcome();
  const bool tainted = OtherTaints(node).size() < TaintsOf(node).size();
  const bool counted = node.at("metadata").value("labels", json::object()).contains(kKey);
  if (health.fitness() == v1::FITNESS_FIT && (tainted || counted)) {
    RETURN_IF_ERROR(Write(node, nullptr, OtherTaints(node)));
    return Outcome{Outcome::kUntainted, fmt::format("Removed the taint {}", kKey)};
  }
  if (health.fitness() != v1::FITNESS_UNFIT || (tainted && counted)) return Outcome();
  return tainted || counted ? Taint(node, health) : TaintWithinCap(node, health);
}

absl::StatusOr<NodeTaint::Outcome> NodeTaint::TaintWithinCap(const json& node,
                                                             const v1::Health& health) {
  // Asked without the Lease first, so that nodes which are held back do not contend for it.
  ASSIGN_OR_RETURN(const std::string full, WhyFull());
  if (!full.empty()) return Outcome{Outcome::kHeldBack, full};

  ASSIGN_OR_RETURN(const json lease, AcquireLease());
  const auto count_and_taint = [&]() -> absl::StatusOr<Outcome> {
    ASSIGN_OR_RETURN(const std::string now_full, WhyFull());
    if (!now_full.empty()) return Outcome{Outcome::kHeldBack, now_full};
    return Taint(node, health);
  };
  absl::StatusOr<Outcome> outcome = count_and_taint();
  // After a write that got no answer and may yet land, the Lease is left to expire.
  if (!absl::IsUnavailable(outcome.status())) {
    api_.Patch(LeasePath(),
               {{"metadata", SameVersionAs(lease)}, {"spec", {{"holderIdentity", nullptr}}}})
        .IgnoreError();
  }
  return outcome;
}

absl::StatusOr<std::string> NodeTaint::WhyFull() const {
  ASSIGN_OR_RETURN(const json daemon_set,
                   api_.Get(fmt::format("/apis/apps/v1/namespaces/{}/daemonsets/{}",
                                        options_.name_space, options_.name)));
  const auto nodes = daemon_set.at("status").value("desiredNumberScheduled", uint64_t{0});
  const std::string path = fmt::format("/api/v1/nodes?labelSelector={}%3D{}", kKey, options_.name);
  ASSIGN_OR_RETURN(const json list,
                   api_.Send({.method = "GET", .path = path, .accept = kMetadataOnly}));
  // An empty list of metadata has null for its items, whose size is 0 too.
  const size_t tainted = list.at("items").size();
  const uint64_t most = nodes * options_.max_percent / 100;
  if (tainted < most) return "";
  return fmt::format("Not tainted: {}% of {} allows {}{}", options_.max_percent,
                     Counted(nodes, "node"), most,
                     most == 0 ? "; raise taint.maxPercent" : ", and that many are tainted");
}

absl::StatusOr<NodeTaint::Outcome> NodeTaint::Taint(const json& node,
                                                    const v1::Health& health) const {
  json taints = OtherTaints(node);
  taints.push_back({{"key", kKey}, {"value", NameOf(health.cause())}, {"effect", "NoSchedule"}});
  RETURN_IF_ERROR(Write(node, options_.name, taints));
  return Outcome{Outcome::kTainted,
                 fmt::format("Added the taint {}={}:NoSchedule", kKey, NameOf(health.cause()))};
}

absl::Status NodeTaint::Write(const json& node, const json& label, const json& taints) const {
  json metadata = SameVersionAs(node);
  metadata["labels"][kKey] = label;
  const json patch = {{"metadata", metadata}, {"spec", {{"taints", taints}}}};
  return api_.Patch("/api/v1/nodes/" + options_.node, patch).status();
}

absl::StatusOr<json> NodeTaint::AcquireLease() {
  ASSIGN_OR_RETURN(const json lease, api_.Get(LeasePath()));
  const std::string holder = lease.value("spec", json::object()).value("holderIdentity", "");
  const auto version = lease.at("metadata").at("resourceVersion").get<std::string>();
  const double now = SystemClock().Now();
  if (std::exchange(seen_version_, version) != version) seen_since_ = now;
  if (!holder.empty() && holder != options_.node && now - seen_since_ < kLeaseSeconds)
    return Error(absl::StatusCode::kAborted, "{} holds the lease", holder);
  return api_.Patch(LeasePath(), {{"metadata", SameVersionAs(lease)},
                                  {"spec",
                                   {{"holderIdentity", options_.node},
                                    {"leaseDurationSeconds", kLeaseSeconds},
                                    {"renewTime", ApiTime()}}}});
}

std::string NodeTaint::LeasePath() const {
  return fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}", options_.name_space,
                     options_.name);
}

}  // namespace gpuferry
