#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <set>

#include "lib/analysis/fleet/members.h"
#include "lib/base/units.h"
#include "lib/model/causes.h"
#include "lib/model/health_summary.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"

namespace gpuferry::fleet {
namespace {

// As for a check against a sibling. Healthy hosts of one type differ by a quarter at most.
constexpr double kFaultyBelowPeers = 0.65;
constexpr double kStaleAfterNewestSeconds = 86400;

void Set(v1::NodeState state, std::string_view cause, std::string_view action, v1::FleetRow& row) {
  row.set_state(state);
  row.set_cause(std::string(cause));
  if (!action.empty()) row.set_action(std::string(action));
}

void Set(v1::NodeState state, v1::Cause cause, v1::FleetRow& row, v1::Setting suspect = {}) {
  row.set_likely_cause(cause);
  Set(state, SummaryOf(cause).words, RemedyFor(cause, suspect), row);
}

// For an error that is the GPU's own fault.
std::optional<v1::Cause> CauseOfError(const FleetGpu& member) {
  const v1::ErrorReason reason = member.row.has_reason() ? member.row.reason() : member.skip_reason;
  if (reason == v1::ERROR_REASON_WRONG_DATA) return v1::CAUSE_WRONG_DATA;
  if (reason == v1::ERROR_REASON_GPU_LOST) return v1::CAUSE_GPU_MISSING;
  if (reason == v1::ERROR_REASON_GPU_ERROR || member.row.fault() == v1::FAULT_GPU)
    return v1::CAUSE_GPU_ERROR;
  return std::nullopt;
}

void JudgeOutlier(FleetGpu& member) {
  v1::FleetRow& row = member.row;
  const v1::Device& gpu = *member.device;
  const v1::Device& peer = *member.peer->device;
  // A pass has weighed all of this, and the range and the GPU's own past besides.
  const bool passed = row.verdict() == v1::VERDICT_PASS;
  if (!row.has_message()) {
    row.set_message(fmt::format("GPU {} has {:.0f}% of its peers' speed in {}{}.", row.gpu(),
                                100 * row.relative_speed(), row.worst_case(),
                                passed ? ", and passed its own check" : ""));
  }
  if (gpu.confidential_computing() && !peer.confidential_computing())
    return Set(v1::NODE_STATE_SLOWER_THAN_PEERS, "confidential computing", "", row);
  if (RawBytesPerSecond(NarrowestLink(gpu)).value_or(INFINITY) <
      RawBytesPerSecond(NarrowestLink(peer))) {
    row.set_likely_cause(v1::CAUSE_NARROW_WIRING);
    return Set(v1::NODE_STATE_SLOWER_THAN_PEERS, "wired as " + DescribeLink(NarrowestLink(gpu)), "",
               row);
  }
  if (passed) {
    return Set(
        v1::NODE_STATE_SLOWER_THAN_PEERS,
        member.verdict->has_usual() ? "within range, and steady" : "within range; no past yet", "",
        row);
  }
  if (member.own_speed == 1)
    return Set(v1::NODE_STATE_SLOWER_THAN_PEERS, "fine alone, so its layout may differ", "", row);
  if (member.own_speed >= kFaultyBelowPeers)
    return Set(v1::NODE_STATE_SLOWER_THAN_PEERS, "no cause recorded", "check it", row);
  if (!row.has_likely_cause()) row.set_likely_cause(v1::CAUSE_UNKNOWN);
  // Its check had no peers to go by, so its own advice to accept the speed no longer holds.
  Set(v1::NODE_STATE_NEEDS_ACTION, "far slower than peers",
      row.has_verdict() ? SummaryOf(v1::CAUSE_UNKNOWN).remedy : "run a check for the cause", row);
}

bool IsDoubtfulImport(const v1::Run& run) {
  return std::ranges::any_of(run.findings(), [](const v1::Finding& finding) {
    return finding.code() == "import_failed" || finding.code() == "import_incomplete";
  });
}

void JudgeRow(bool stale, FleetGpu& member) {
  v1::FleetRow& row = member.row;
  if (const v1::GpuHealth* unfit = member.unfit) {
    if (row.likely_cause() != unfit->cause()) row.set_message(FaultInWords(*unfit));
    row.set_likely_cause(unfit->cause());
    Set(v1::NODE_STATE_NEEDS_ACTION, SummaryOf(unfit->cause()).words, RemedyFor(*unfit), row);
  } else if (member.verdict != nullptr &&
             NeedsAction(member.verdict->verdict(), row.likely_cause())) {
    Set(v1::NODE_STATE_NEEDS_ACTION,
        row.has_likely_cause() ? row.likely_cause() : v1::CAUSE_UNKNOWN, row,
        member.verdict->suspect_setting());
  } else if (const std::optional<v1::Cause> cause = CauseOfError(member)) {
    Set(v1::NODE_STATE_NEEDS_ACTION, *cause, row);
  } else if (member.unmet != nullptr) {
    Set(v1::NODE_STATE_NEEDS_ACTION,
        member.unmet->has_gpu() ? "under your floor" : "fewer GPUs than you expect", "", row);
  } else if (row.verdict() == v1::VERDICT_FAIL) {
    Set(v1::NODE_STATE_NEEDS_ACTION, "its run found a failure", "read its run", row);
  } else if (row.status() > v1::HOST_STATUS_STORED) {
    Set(v1::NODE_STATE_UNKNOWN, NameOf(row.status()), "", row);
  } else if (member.warning != nullptr) {
    Set(v1::NODE_STATE_NEEDS_ACTION, member.warning->likely_cause(), row);
  } else if (row.outlier()) {
    JudgeOutlier(member);
  }
  if (row.state() == v1::NODE_STATE_NEEDS_ACTION || row.state() == v1::NODE_STATE_UNKNOWN) return;
  if (stale) {
    Set(v1::NODE_STATE_UNKNOWN, kStaleCause, "check it again", row);
    row.set_message(row.has_age_seconds()
                        ? fmt::format("its result is {} old", FormatSeconds(row.age_seconds()))
                        : "its result's age is unknown");
  } else if (row.verdict() == v1::VERDICT_WARN) {
    Set(v1::NODE_STATE_UNKNOWN, member.verdict->likely_cause(), row);
  } else if (IsDoubtfulImport(member.host->run())) {
    Set(v1::NODE_STATE_UNKNOWN, "incomplete import", "", row);
  } else if (!member.has_figures && !row.has_verdict()) {
    Set(v1::NODE_STATE_UNKNOWN, "no usable figures", "run again when idle", row);
  } else if (!row.outlier()) {
    row.set_state(v1::NODE_STATE_FINE);
  }
}

std::optional<double> AgeOfRun(const HostDigest& host, double now) {
  return host.run().has_end_time() ? AgeOf(host.run().end_time(), now) : std::nullopt;
}

// For each host. What a fleet command has just fetched is never stale, whatever the host's clock
// says.
std::vector<bool> FindStale(const FleetDigest& fleet, const FleetOptions& options) {
  std::map<std::string, double> newest;
  for (const HostDigest& host : fleet.hosts) {
    double& age = newest.try_emplace(KindOf(host.run()), INFINITY).first->second;
    age = std::min(age, AgeOfRun(host, options.now).value_or(INFINITY));
  }
  std::vector<bool> stale;
  stale.reserve(fleet.hosts.size());
  for (const HostDigest& host : fleet.hosts) {
    const std::optional<double> age = AgeOfRun(host, options.now);
    stale.push_back(!host.file.empty() &&
                    (options.max_age_seconds
                         ? age.value_or(INFINITY) > *options.max_age_seconds
                         : age > newest[KindOf(host.run())] + kStaleAfterNewestSeconds));
  }
  return stale;
}

const google::protobuf::Timestamp* BadSince(const FleetGpu& member) {
  if (member.unfit != nullptr) return &member.unfit->spell().start_time();
  if (member.verdict == nullptr || member.row.state() != v1::NODE_STATE_NEEDS_ACTION)
    return nullptr;
  return member.verdict->has_bad_since_time() ? &member.verdict->bad_since_time() : nullptr;
}

// Lower is worse.
auto Badness(const FleetGpu* member) {
  const v1::FleetRow& row = member->row;
  const bool action = row.state() == v1::NODE_STATE_NEEDS_ACTION;
  return std::tuple(row.state(), !row.has_fitness(), action && row.verdict() == v1::VERDICT_WARN,
                    action ? SeverityRank(row.likely_cause()) : -row.status(), !row.outlier(),
                    row.relative_speed());
}

v1::FleetNode NodeOf(const v1::FleetRow& worst) {
  v1::FleetNode node;
  node.set_host(worst.host());
  node.set_name(worst.node());
  node.set_state(worst.state());
  node.set_status(worst.status());
  if (worst.has_host_name()) node.set_host_name(worst.host_name());
  if (worst.has_likely_cause()) node.set_likely_cause(worst.likely_cause());
  if (worst.has_cause()) node.set_cause(worst.cause());
  if (worst.has_action()) node.set_action(worst.action());
  if (worst.has_relative_speed()) node.set_relative_speed(worst.relative_speed());
  if (worst.has_age_seconds()) node.set_age_seconds(worst.age_seconds());
  if (worst.has_group()) node.set_group(worst.group());
  if (worst.has_message() && worst.has_cause()) node.set_message(worst.message());
  if (worst.has_fitness()) node.set_fitness(worst.fitness());
  if (worst.has_fault()) node.set_fault(worst.fault());
  return node;
}

void Include(const FleetGpu& member, v1::FleetNode& node) {
  const v1::FleetRow& row = member.row;
  if (row.verdict() > node.verdict()) node.set_verdict(row.verdict());
  if (row.outlier()) node.set_outlier(true);
  if (row.state() != node.state() || row.state() == v1::NODE_STATE_FINE) return;
  std::set<uint32_t> gpus(node.gpus().begin(), node.gpus().end());
  if (row.has_gpu()) {
    gpus.insert(row.gpu());
  } else {
    for (const v1::Measurement& failed : member.host->run().measurements())
      gpus.insert(failed.gpu());
  }
  node.mutable_gpus()->Assign(gpus.begin(), gpus.end());
  if (row.cause() != node.cause() && std::ranges::count(node.other_causes(), row.cause()) == 0)
    node.add_other_causes(row.cause());
  const google::protobuf::Timestamp* since = BadSince(member);
  if (since != nullptr &&
      (!node.has_bad_since_time() || since->seconds() < node.bad_since_time().seconds()))
    *node.mutable_bad_since_time() = *since;
}

}  // namespace

void JudgeNodes(const FleetDigest& fleet, const FleetOptions& options, FleetGpus& members,
                v1::FleetReport& report) {
  const std::vector<bool> stale = FindStale(fleet, options);
  std::vector<FleetGpu*> order;
  for (FleetGpu& member : members.all) {
    if (const std::optional<double> age = AgeOfRun(*member.host, options.now))
      member.row.set_age_seconds(*age);
    JudgeRow(stale[member.host - fleet.hosts.data()], member);
    if (const google::protobuf::Timestamp* since = BadSince(member))
      member.row.set_bad_since(google::protobuf::util::TimeUtil::ToString(*since));
    order.push_back(&member);
  }
  std::ranges::stable_sort(order, {}, Badness);
  std::vector<v1::FleetNode*> nodes(fleet.nodes.size());
  for (FleetGpu* member : order) {
    v1::FleetNode*& node = nodes[member->host->node];
    if (node == nullptr) *(node = report.add_nodes()) = NodeOf(member->row);
    Include(*member, *node);
    member->row.set_node_state(node->state());
    *report.add_rows() = std::move(member->row);
  }
  for (v1::FleetNode& node : *report.mutable_nodes()) {
    if (node.state() != v1::NODE_STATE_NEEDS_ACTION) break;
    if (node.has_age_seconds()) node.set_bad_seconds(node.age_seconds());
    if (const auto age = AgeOf(node.bad_since_time(), options.now);
        age && node.has_bad_since_time())
      node.set_bad_seconds(*age);
  }
}

}  // namespace gpuferry::fleet
