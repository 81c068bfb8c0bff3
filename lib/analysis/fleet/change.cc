#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "lib/analysis/compare/compare.h"
#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/fleet.h"
#include "lib/analysis/fleet/matching.h"
#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/causes.h"
#include "lib/model/gpu_list.h"

namespace gpuferry::fleet {
namespace {

v1::ChangeRow RowOf(v1::ChangeKind kind, const FleetDigest& fleet, const HostDigest& host) {
  v1::ChangeRow row;
  row.set_kind(kind);
  row.set_host(CleanUtf8(host.result.host));
  row.set_node(fleet.nodes[host.node]);
  if (!host.run().environment().host().empty()) row.set_host_name(host.run().environment().host());
  return row;
}

v1::ChangeRow RowOf(v1::ChangeKind kind, const FleetDigest& fleet, const GpuOfRun& gpu) {
  v1::ChangeRow row = RowOf(kind, fleet, *gpu.host);
  row.set_model(gpu.device->name());
  row.set_gpus(std::to_string(gpu.device->index()));
  if (!gpu.device->uuid().empty()) row.set_gpu_uuid(gpu.device->uuid());
  return row;
}

// A host that did not answer says nothing of which GPUs it has.
void ListMoved(const std::vector<GpuOfRun>& gpus, v1::ChangeKind kind, const FleetDigest& own,
               const FleetDigest& other, google::protobuf::RepeatedPtrField<v1::ChangeRow>& rows) {
  std::set<std::string_view> silent;
  for (const HostDigest& host : other.hosts) {
    if (host.run().has_missed_call()) silent.insert(other.nodes[host.node]);
  }
  for (const GpuOfRun& gpu : gpus) {
    if (!silent.contains(own.nodes[gpu.host->node])) *rows.Add() = RowOf(kind, own, gpu);
  }
}

class Change {
 public:
  Change(const FleetDigest& before, const FleetDigest& after, const Pairing& pairing,
         double threshold)
      : before_(before), after_(after), pairing_(pairing), matching_(before, after, pairing) {
    change_.set_simulated(before.simulated || after.simulated);
    change_.set_threshold(threshold);
    for (const GpuOfRun& gpu : pairing_.came) came_.emplace(gpu.host, gpu.device->index());
    change_.set_hosts(matching_.hosts);
    change_.set_gpus(matching_.gpus);
    if (matching_.times > 0)
      change_.set_headline_case(DescribeCase(after.cases[matching_.headline]));
    host_deviations_ = compare::AlarmThreshold(2 * matching_.times);
  }

  v1::FleetChange Report() && {
    if (matching_.times > 0) PoolGroups();
    JudgeHosts();
    ListMoved(pairing_.came, v1::CHANGE_KIND_CAME, after_, before_, *change_.mutable_came());
    ListMoved(pairing_.went, v1::CHANGE_KIND_WENT, before_, after_, *change_.mutable_went());
    for (const GpuPair& pair : pairing_.pairs) {
      if (WasRepaired(pair))
        *change_.add_repaired() = RowOf(v1::CHANGE_KIND_REPAIRED, after_, pair.after);
    }
    // Beside a loss that hosts are proven to share, it is most likely the same one, diluted.
    if (!unproven_.doubt.empty() && shared_.empty()) {
      change_.add_doubts(unproven_.doubt);
      change_.set_hosts_to_settle(unproven_.hosts_to_settle);
    }
    if (matching_.times == 0) {
      change_.add_doubts(matching_.pairs.empty() ? "the two folders have no GPU in common"
                         : std::ranges::all_of(matching_.pairs, &Matched::same_run)
                             ? "the two folders hold the same runs"
                             : "no GPU has an undisturbed case in both folders");
    }
    change_.set_regression(std::ranges::any_of(change_.groups(), &v1::ChangeRow::regression) ||
                           std::ranges::any_of(change_.nodes(), &v1::ChangeRow::regression));
    return std::move(change_);
  }

 private:
  void SetFigures(uint32_t number, double before, double gain, double margin,
                  v1::ChangeRow& row) const {
    row.set_name(DescribeCase(after_.cases[number]));
    row.set_bytes(after_.cases[number].bytes());
    row.set_before_seconds(std::exp(before));
    row.set_after_seconds(std::exp(before - gain));
    row.set_change(std::expm1(gain));
    row.set_change_low(std::expm1(gain - margin));
    row.set_change_high(std::expm1(gain + margin));
    row.set_outcome(compare::OutcomeOf(gain, margin, change_.threshold()));
    row.set_regression(row.outcome() == v1::OUTCOME_SLOWER);
  }

  // `where` is a node, or some hosts. `drift` is one host's.
  void MarkInconclusive(const std::string& where, double drift, v1::ChangeRow& row) {
    row.set_outcome(v1::OUTCOME_INCONCLUSIVE);
    // A pool says more than one of its hosts does.
    const std::pair rank(row.kind() == v1::CHANGE_KIND_GROUP, -row.change());
    if (rank <= unproven_.rank) return;
    const uint32_t hosts = compare::HostsToProve(std::log1p(row.change()), drift, pool_deviations_);
    unproven_ = {rank, compare::UnprovenLoss(row.name(), row.change(), where),
                 std::max(hosts, row.hosts() + 1)};
  }

  // The pooled tests and the single hosts' tests each get half of the chance of a false alarm.
  void PoolGroups() {
    const std::vector<MatchedGroup> groups = matching_.Groups();
    pool_deviations_ = compare::AlarmThreshold(2 * groups.size() * after_.cases.size());
    for (const MatchedGroup& group : groups) {
      std::map<uint32_t, std::vector<compare::PairedTime>> cases;
      for (const Matched* matched : group.members) {
        for (const auto& [number, time] : matched->times) cases[number].push_back(time);
      }
      for (const auto& [number, times] : cases) {
        const compare::Pooled pooled(times, pool_deviations_);
        v1::ChangeRow& row = *change_.add_groups();
        row.set_kind(v1::CHANGE_KIND_GROUP);
        if (!group.model.empty()) row.set_model(group.model);
        if (!group.changes.empty()) row.set_changed(absl::StrJoin(group.changes, ", "));
        row.set_hosts(static_cast<uint32_t>(pooled.hosts));
        if (pooled.far_hosts > 0) row.set_far_hosts(static_cast<uint32_t>(pooled.far_hosts));
        // One host has no spread to estimate, so its own test applies.
        const double margin = pooled.hosts == 1 ? host_deviations_ * pooled.drift : pooled.margin;
        SetFigures(number, pooled.before, pooled.gain, margin, row);
        const bool whole_fleet = &group == &groups.front();
        if (!row.regression() &&
            compare::IsBeyondNoise(pooled.gain, pooled.error, change_.threshold(),
                                   whole_fleet ? 1 : groups.size()))
          MarkInconclusive(Counted(pooled.hosts, "host"), pooled.drift, row);
        if (!row.regression() || pooled.hosts < kFewestToShare) continue;
        for (const Matched* matched : group.members) shared_[matched].emplace_back(number, pooled);
      }
    }
  }

  bool IsShared(const Matched& matched, uint32_t number, double gain) const {
    const auto losses = shared_.find(&matched);
    return losses != shared_.end() && std::ranges::any_of(losses->second, [&](const auto& loss) {
             return loss.first == number && loss.second.Explains(gain);
           });
  }

  // Sets the figures of the case in which the host most clearly lost, and adds the GPUs that did.
  void AddOwnLoss(const std::vector<const Matched*>& pairs, std::set<uint32_t>& gpus,
                  v1::ChangeRow& row) const {
    std::optional<std::tuple<bool, bool, double>> worst;
    for (const Matched* matched : pairs) {
      for (const auto& [number, time] : matched->times) {
        const double margin = host_deviations_ * time.deviation;
        if (compare::OutcomeOf(time.gain(), margin, change_.threshold()) != v1::OUTCOME_SLOWER)
          continue;
        gpus.insert(matched->pair->after.device->index());
        const std::tuple badness(IsShared(*matched, number, time.gain()),
                                 number != matching_.headline, time.gain() / time.deviation);
        if (worst && *worst <= badness) continue;
        worst = badness;
        SetFigures(number, time.before, time.gain(), margin, row);
        row.set_shared(std::get<0>(badness));
        row.set_model(matched->pair->after.device->name());
        row.set_changed(matched->changes.empty() ? "nothing"
                                                 : absl::StrJoin(matched->changes, ", "));
      }
    }
  }

  // The same for its largest loss that is beyond noise, and that no pool has proven.
  void AddUnprovenLoss(const std::vector<const Matched*>& pairs, std::set<uint32_t>& gpus,
                       v1::ChangeRow& row) {
    for (const Matched* matched : pairs) {
      for (const auto& [number, time] : matched->times) {
        if (!compare::IsBeyondNoise(time.gain(), time.deviation, change_.threshold(),
                                    change_.gpus()) ||
            IsShared(*matched, number, time.gain()))
          continue;
        gpus.insert(matched->pair->after.device->index());
        if (std::expm1(time.gain()) >= row.change()) continue;
        SetFigures(number, time.before, time.gain(), host_deviations_ * time.deviation, row);
        MarkInconclusive(row.node(), time.deviation, row);
      }
    }
  }

  // The same for what its check says that the earlier one did not.
  static void AddNewVerdict(const v1::Comparison& evidence, std::set<uint32_t>& gpus,
                            v1::ChangeRow& row) {
    const bool failed = !evidence.new_failure_findings().empty();
    for (const v1::Finding& finding :
         failed ? evidence.new_failure_findings() : evidence.new_warning_findings()) {
      const v1::Cause cause =
          finding.has_verdict() ? finding.likely_cause() : v1::CAUSE_GPU_MISSING;
      if (!failed && !SummaryOf(cause).blames_node) continue;
      if (finding.has_gpu()) gpus.insert(finding.gpu());
      if (row.has_likely_cause() && SeverityRank(row.likely_cause()) <= SeverityRank(cause))
        continue;
      if (finding.has_verdict()) row.set_verdict(finding.verdict());
      row.set_likely_cause(cause);
      row.set_message(finding.message());
    }
    if (!failed) return;
    row.set_regression(true);
    row.set_shared(false);
  }

  // A GPU without an earlier run has only its own verdict to go by.
  void AddNewcomers(const HostDigest& host, bool whole_host, v1::Comparison& evidence) const {
    for (const v1::Finding& finding : host.run().findings()) {
      if (!whole_host && !came_.contains({&host, finding.gpu()})) continue;
      if (finding.verdict() == v1::VERDICT_FAIL) *evidence.add_new_failure_findings() = finding;
      if (finding.verdict() == v1::VERDICT_WARN) *evidence.add_new_warning_findings() = finding;
    }
  }

  void JudgeHost(const HostDigest& host, const HostDigest* earlier,
                 const std::vector<const Matched*>& pairs) {
    v1::ChangeRow row = RowOf(v1::CHANGE_KIND_NODE, after_, host);
    std::set<uint32_t> gpus;
    AddOwnLoss(pairs, gpus, row);
    v1::Comparison evidence;
    if (earlier != nullptr && !host.run().has_missed_call()) {
      std::map<uint32_t, uint32_t> counterparts;
      for (const Matched* matched : pairs) {
        if (matched->pair->before.host == earlier)
          counterparts[matched->pair->after.device->index()] =
              matched->pair->before.device->index();
      }
      compare::CompareEvidence(earlier->run(), host.run(), counterparts, evidence);
    }
    AddNewcomers(host, earlier == nullptr, evidence);
    AddNewVerdict(evidence, gpus, row);
    if (!row.regression()) AddUnprovenLoss(pairs, gpus, row);
    if (!gpus.empty()) row.set_gpus(GpuRanges(gpus));
    if (row.regression() || row.has_verdict() || row.has_outcome()) *change_.add_nodes() = row;

    std::vector<std::string> reasons(evidence.doubts().begin(), evidence.doubts().end());
    if (host.run().has_missed_call() || (earlier == nullptr && host.run().has_error()))
      reasons.push_back(host.result.error.message());
    if (earlier != nullptr && earlier->run().has_missed_call())
      reasons.emplace_back("the earlier call had no result");
    if (std::ranges::any_of(pairs, &Matched::disturbed))
      reasons.emplace_back("it ran beside other work");
    if (!host.run().has_missed_call() && std::ranges::any_of(pairs, &Matched::same_run))
      reasons.emplace_back("it was not measured again");
    if (reasons.empty() && !pairs.empty() &&
        std::ranges::all_of(pairs, [](const Matched* matched) { return matched->times.empty(); }))
      reasons.emplace_back("the two runs have no case in common");
    if (reasons.empty() || row.regression()) return;
    *change_.add_not_compared() = RowOf(v1::CHANGE_KIND_NOT_COMPARED, after_, host);
    change_.mutable_not_compared()->rbegin()->set_message(ListInWords(reasons));
    if (host.result.status > v1::HOST_STATUS_BUSY) ++failed_hosts_;
  }

  void JudgeHosts() {
    std::unordered_map<const HostDigest*, std::vector<const Matched*>> pairs;
    for (const Matched& matched : matching_.pairs)
      pairs[matched.pair->after.host].push_back(&matched);
    // A host that has lost all its GPUs is still known by its name.
    std::unordered_map<std::string_view, const HostDigest*> by_name;
    for (const HostDigest& host : before_.hosts) by_name[before_.nodes[host.node]] = &host;
    for (const HostDigest& host : after_.hosts) {
      const std::vector<const Matched*>& own = pairs[&host];
      JudgeHost(host, own.empty() ? by_name[after_.nodes[host.node]] : own[0]->pair->before.host,
                own);
    }
    std::ranges::stable_sort(*change_.mutable_nodes(), {}, [](const v1::ChangeRow& row) {
      return std::tuple(!row.regression(), row.shared(), !row.has_likely_cause(),
                        SeverityRank(row.likely_cause()), row.change());
    });
    if (failed_hosts_ > 0)
      change_.add_doubts(Counted(failed_hosts_, "host") +
                         " failed or did not answer the second time");
  }

  static constexpr size_t kFewestToShare = 3;

  const FleetDigest& before_;
  const FleetDigest& after_;
  const Pairing& pairing_;
  const Matching matching_;
  std::set<std::pair<const HostDigest*, uint32_t>> came_;
  // The pooled losses that each pair is part of, by the case's number.
  std::unordered_map<const Matched*, std::vector<std::pair<uint32_t, compare::Pooled>>> shared_;
  size_t failed_hosts_ = 0;
  double host_deviations_ = 0;
  double pool_deviations_ = 0;
  // The inconclusive loss that the answer names.
  struct {
    std::pair<bool, double> rank;
    std::string doubt;
    uint32_t hosts_to_settle = 0;
  } unproven_;
  v1::FleetChange change_;
};

}  // namespace

absl::StatusOr<v1::FleetChange> CompareFleets(const FleetDigest& before, const FleetDigest& after,
                                              double threshold, bool any_order) {
  const auto has_runs = [](const FleetDigest& fleet) {
    return std::ranges::any_of(fleet.hosts,
                               [](const HostDigest& host) { return !host.run().id().empty(); });
  };
  if (before.simulated != after.simulated && has_runs(before) && has_runs(after))
    return compare::RefuseMixing();
  const Pairing pairing(before, after);
  if (const GpuPair* pair = any_order ? nullptr : pairing.FirstOutOfOrder())
    return compare::RefuseOrder(Quoted(after.nodes[pair->after.host->node]));
  return Change(before, after, pairing, threshold).Report();
}

}  // namespace gpuferry::fleet
