#include "client/kubernetes/node_cordon.h"

#include <nlohmann/json.hpp>

#include "lib/base/clock.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

using nlohmann::json;

// Of the label, and of the taint that 0.2.0 set.
constexpr const char* kKey = "gpuferry/unfit";
constexpr const char* kFieldManager = "gpuferry-cordon";
// Several times what a holder's four calls can take.
constexpr int kLeaseSeconds = 120;
constexpr const char* kMetadataOnly =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";

std::string LabelOf(const json& node) {
  return node.at("metadata").value("labels", json::object()).value(kKey, "");
}

json TaintsOf(const json& node) { return node.at("spec").value("taints", json::array()); }

json OtherTaints(const json& node) {
  json others = json::array();
  for (const json& taint : TaintsOf(node)) {
    if (taint.at("key") != kKey) others.push_back(taint);
  }
  return others;
}

bool HasOldTaint(const json& node) { return OtherTaints(node).size() < TaintsOf(node).size(); }

// The API server records who set each field, and forgets it when the field is unset. A mark of our
// own would outlast an operator's uncordon, and claim their next cordon.
bool CordonIsOnlyOurs(const json& node) {
  std::vector<std::string> managers;
  for (const json& entry : node.at("metadata").value("managedFields", json::array())) {
    if (entry.contains(json::json_pointer("/fieldsV1/f:spec/f:unschedulable")))
      managers.push_back(entry.value("manager", ""));
  }
  return managers.size() == 1 && managers[0] == kFieldManager;
}

// In a patch, it makes the write fail if the object has changed since.
json SameVersionAs(const json& object) {
  return {{"resourceVersion", object.at("metadata").at("resourceVersion")}};
}

// A patch that removes the old taint, and sets the label.
json WithoutOldTaint(const json& node, const json& label) {
  json metadata = SameVersionAs(node);
  metadata["labels"][kKey] = label;
  return {{"metadata", metadata}, {"spec", {{"taints", OtherTaints(node)}}}};
}

}  // namespace

absl::StatusOr<NodeCordon::Outcome> NodeCordon::Reconcile(const json& node, v1::Fitness fitness) {
  if (options_.max_percent == 0) return Outcome();
  if (fitness == v1::FITNESS_FIT) return Release(node);
  if (HasOldTaint(node)) return KeepOut(node);
  if (fitness != v1::FITNESS_UNFIT) return Outcome();
  if (LabelOf(node).empty()) {
    ASSIGN_OR_RETURN(const std::string full, LabelWithinCap());
    if (!full.empty()) return Outcome{Outcome::kHeldBack, full};
  }
  return KeepOut(node);
}

absl::StatusOr<NodeCordon::Outcome> NodeCordon::Release(const json& node) const {
  const bool ours = CordonIsOnlyOurs(node);
  if (!ours && !HasOldTaint(node) && LabelOf(node).empty()) return Outcome();
  json patch = WithoutOldTaint(node, nullptr);
  if (ours) patch["spec"]["unschedulable"] = nullptr;
  ASSIGN_OR_RETURN(const json after,
                   api_.Patch(NodePath(node.at("metadata").at("name").get<std::string>()), patch));
  if (after.at("spec").value("unschedulable", false)) return Outcome();
  return Outcome{Outcome::kUncordoned, "The node takes new pods again"};
}

bool NodeCordon::IsHeldByAnotherRelease(const json& node) const {
  return !LabelOf(node).empty() && LabelOf(node) != options_.name;
}

absl::StatusOr<NodeCordon::Outcome> NodeCordon::KeepOut(json node) const {
  const std::string path = NodePath(options_.node);
  Outcome outcome{Outcome::kStaysOut};
  if (!node.at("spec").value("unschedulable", false)) {
    // Only a server-side apply is sure to be recorded in managedFields.
    const json cordon = {{"apiVersion", "v1"},
                         {"kind", "Node"},
                         {"metadata", {{"name", options_.node}}},
                         {"spec", {{"unschedulable", true}}}};
    const std::string query = fmt::format("?fieldManager={}&force=true", kFieldManager);
    ASSIGN_OR_RETURN(
        node, api_.Send({"PATCH", path + query, cordon.dump(), "application/apply-patch+yaml"}));
    outcome = {Outcome::kCordoned, "Cordoned the node"};
  }
  // After the cordon, so that no pod gets in between the two.
  if (HasOldTaint(node))
    RETURN_IF_ERROR(api_.Patch(path, WithoutOldTaint(node, options_.name)).status());
  return outcome;
}

absl::StatusOr<std::string> NodeCordon::LabelWithinCap() {
  // Asked without the Lease first, so that nodes which are held back do not contend for it.
  ASSIGN_OR_RETURN(std::string full, WhyFull());
  if (!full.empty()) return full;

  ASSIGN_OR_RETURN(const json lease, AcquireLease());
  absl::StatusOr<std::string> now_full = WhyFull();
  if (now_full.ok() && now_full->empty()) {
    const json label = {{"metadata", {{"labels", {{kKey, options_.name}}}}}};
    const absl::Status labelled = api_.Patch(NodePath(options_.node), label).status();
    if (!labelled.ok()) now_full = labelled;
  }
  // After a write that got no answer and may yet land, the Lease is left to expire.
  if (!absl::IsUnavailable(now_full.status())) {
    api_.Patch(LeasePath(),
               {{"metadata", SameVersionAs(lease)}, {"spec", {{"holderIdentity", nullptr}}}})
        .IgnoreError();
  }
  return now_full;
}

absl::StatusOr<std::string> NodeCordon::WhyFull() const {
  ASSIGN_OR_RETURN(const json daemon_set,
                   api_.Get(fmt::format("/apis/apps/v1/namespaces/{}/daemonsets/{}",
                                        options_.name_space, options_.name)));
  const auto nodes = daemon_set.at("status").value("desiredNumberScheduled", uint64_t{0});
  const std::string path = fmt::format("/api/v1/nodes?labelSelector={}%3D{}", kKey, options_.name);
  ASSIGN_OR_RETURN(const json list,
                   api_.Send({.method = "GET", .path = path, .accept = kMetadataOnly}));
  const uint64_t most = std::max<uint64_t>(1, nodes * options_.max_percent / 100);
  // An empty list of metadata has null for its items, whose size is 0 too.
  if (list.at("items").size() < most) return "";
  return fmt::format("Not cordoned: {}% of {} allows {}, and that many are out",
                     options_.max_percent, Counted(nodes, "node"), most);
}

absl::StatusOr<json> NodeCordon::AcquireLease() {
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

std::string NodeCordon::LeasePath() const {
  return fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{}", options_.name_space,
                     options_.name);
}

}  // namespace gpuferry
