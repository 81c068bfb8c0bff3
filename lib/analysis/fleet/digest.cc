#include "lib/analysis/fleet/digest.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "lib/analysis/compare/compare.h"
#include "lib/analysis/compare/statistics.h"
#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/fixes.h"
#include "lib/model/run.h"
#include "lib/saved/saved_runs.h"

namespace gpuferry::fleet {
namespace {

// Keeps a verdict's outcome, and the words of anything that went wrong.
void KeepFindings(v1::Run& run) {
  google::protobuf::RepeatedPtrField<v1::Finding> kept;
  for (v1::Finding& finding : *run.mutable_findings()) {
    if (finding.severity() > v1::SEVERITY_INFO || finding.has_skip_reason() ||
        finding.has_likely_cause()) {
      *kept.Add() = std::move(finding);
    } else if (finding.has_verdict()) {
      v1::Finding& pass = *kept.Add();
      pass.set_gpu(finding.gpu());
      pass.set_verdict(finding.verdict());
      if (finding.has_usual()) pass.mutable_usual()->set_checks(finding.usual().checks());
    }
  }
  run.mutable_findings()->Swap(&kept);
}

// Several threads may add hosts at once.
class Digester {
 public:
  explicit Digester(size_t hosts) { fleet_.hosts.resize(hosts); }

  void Add(size_t index, HostResult result, const std::string& file) {
    HostDigest& host = fleet_.hosts[index];
    host.file = file;
    host.timings.reserve(result.run.measurements_size());
    for (const v1::Measurement* m : FinalMeasurements(result.run.measurements())) {
      const v1::Finding* verdict = VerdictOn(result.run, m->gpu());
      if (!compare::IsComparable(*m) || (verdict != nullptr && verdict->has_skip_reason()))
        continue;
      if (m->has_fix() && MissedItsRecording(result.run, m->gpu())) continue;
      host.timings.push_back({NumberOf(*m, {index, host.timings.size()}), m->gpu(),
                              m->median_seconds(),
                              static_cast<float>(compare::RunToRunDeviation(*m)),
                              compare::WasDisturbed(result.run, *m)});
    }
    google::protobuf::RepeatedPtrField<v1::Measurement> failed;
    for (const v1::Measurement& m : result.run.measurements()) {
      if (m.status() == v1::MEASUREMENT_STATUS_FAILED) *failed.Add() = m;
    }
    result.run.mutable_measurements()->Swap(&failed);
    KeepFindings(result.run);
    DropOperations(result.run);
    host.result = std::move(result);
  }

  absl::StatusOr<FleetDigest> Finish(FleetDigest::Keep keep) && {
    // Places that were not filled.
    std::erase_if(fleet_.hosts, [](const HostDigest& host) { return host.result.host.empty(); });
    std::map<bool, std::string> examples;
    for (const HostDigest& host : fleet_.hosts) {
      if (!host.run().id().empty()) examples[host.run().simulated()] = host.result.host;
    }
    if (examples.size() > 1) {
      return WithContext(fmt::format("{} is simulated and {} is not", Quoted(examples[true]),
                                     Quoted(examples[false])),
                         compare::RefuseMixing());
    }
    fleet_.simulated = examples.contains(true);
    OrderCases();
    fleet_.repeats = DropRepeats(keep, fleet_.hosts);
    fleet_.nodes = NameNodes(fleet_.hosts);
    return std::move(fleet_);
  }

 private:
  // A host's index, and a timing's.
  using Place = std::pair<size_t, size_t>;

  struct Case {
    Place first;
    v1::Measurement example;
  };

  uint32_t NumberOf(const v1::Measurement& m, Place place) {
    const std::string key = CaseKey(m);
    const std::lock_guard guard(mutex_);
    const auto [entry, added] = by_key_.try_emplace(key, cases_.size());
    if (added) cases_.push_back({place, m});
    if (place < cases_[entry->second].first) cases_[entry->second] = {place, m};
    return entry->second;
  }

  // The threads numbered them as they came.
  void OrderCases() {
    std::vector<uint32_t> order(cases_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t number) { return cases_[number].first; });
    std::vector<uint32_t> renumbered(cases_.size());
    for (const uint32_t number : order) {
      renumbered[number] = static_cast<uint32_t>(fleet_.cases.size());
      fleet_.cases.push_back(std::move(cases_[number].example));
    }
    for (HostDigest& host : fleet_.hosts) {
      for (Timing& timing : host.timings) timing.case_number = renumbered[timing.case_number];
    }
  }

  FleetDigest fleet_;
  std::mutex mutex_;
  std::vector<Case> cases_;
  std::unordered_map<std::string, uint32_t> by_key_;
};

// The case that its experiment is mainly run for.
bool IsMainCase(const v1::Measurement& m) {
  if (m.experiment() == v1::EXPERIMENT_CHECK) return IsHeadline(m);
  // Large pieces show only the link.
  return m.experiment() == v1::EXPERIMENT_BATCH && m.strategy() == v1::STRATEGY_ONE_BY_ONE &&
         PieceOf(m) <= 4 * kKiB;
}

}  // namespace

const v1::Device* HostDigest::device(uint32_t gpu) const {
  for (const auto* list : {&run().environment().devices(), &run().environment().other_devices()}) {
    const auto found = std::ranges::find(*list, gpu, &v1::Device::index);
    if (found != list->end()) return &*found;
  }
  return nullptr;
}

absl::StatusOr<FleetDigest> FleetDigest::Of(std::vector<HostResult> results) {
  return Read({}, std::move(results));
}

absl::StatusOr<FleetDigest> FleetDigest::Read(const std::vector<std::string>& paths,
                                              std::vector<HostResult> more, Keep keep) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, saved::SavedRunFiles(paths));
  Digester digester(more.size() + files.size());
  for (size_t i = 0; i < more.size(); ++i) digester.Add(i, std::move(more[i]), "");
  RETURN_IF_ERROR(saved::ForEachSavedRun(files, [&](size_t i, v1::Run run) {
    digester.Add(more.size() + i, HostResult::Of(std::move(run)), files[i]);
  }));
  return std::move(digester).Finish(keep);
}

absl::StatusOr<FleetDigest> FleetDigest::Beside(const v1::Run& run,
                                                const std::vector<std::string>& paths) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, saved::SavedRunFiles(paths));
  Digester digester(1 + files.size());
  digester.Add(0, HostResult::Of(run), "");
  RETURN_IF_ERROR(saved::ForEachSavedRun(files, [&](size_t i, v1::Run peer) {
    if (peer.id() != run.id() && !compare::ShareGpu(run.environment(), peer.environment()))
      digester.Add(1 + i, HostResult::Of(std::move(peer)), files[i]);
  }));
  return std::move(digester).Finish(Keep::kWorse);
}

uint32_t FleetDigest::Headline(const std::vector<size_t>& reach) const {
  const auto merit = [&](uint32_t number) {
    const v1::Measurement& m = cases[number];
    return std::tuple(reach[number], IsMainCase(m), !m.has_phase(),
                      !m.duplex() && !DependsOnPosition(m), m.memory() == v1::MEMORY_PINNED,
                      m.direction() == v1::DIRECTION_H2D, m.bytes(), m.engine() == v1::ENGINE_COPY,
                      m.strategy() != v1::STRATEGY_RESIDENT, -m.median_seconds());
  };
  uint32_t best = 0;
  for (uint32_t number = 1; number < cases.size(); ++number) {
    if (merit(best) < merit(number)) best = number;
  }
  return best;
}

bool DependsOnPosition(const v1::Measurement& m) {
  return m.has_peer_gpu() || m.has_numa_node() || m.all_at_once();
}

}  // namespace gpuferry::fleet
