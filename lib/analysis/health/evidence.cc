// What each result of a run is evidence of.
#include <algorithm>

#include "lib/analysis/health/health.h"
#include "lib/model/checks.h"
#include "lib/model/run.h"

namespace gpuferry::health {
namespace {

Evidence::Kind KindOfVerdict(const v1::CheckRecord& check) {
  const v1::Cause cause = check.likely_cause();
  if (cause == v1::CAUSE_WRONG_DATA) return Evidence::kWrongData;
  if (check.verdict() == v1::VERDICT_PASS) return Evidence::kPass;
  // Memory on the wrong node may mean only that the daemon is not allowed on the right one.
  if (check.verdict() == v1::VERDICT_FAIL)
    return cause == v1::CAUSE_WRONG_NUMA_NODE ? Evidence::kDoubt : Evidence::kFailure;
  if (check.beside_other_work()) return Evidence::kInconclusive;
  // Behind a narrow hop that a virtual machine hides, a GPU never does better than that warning.
  return cause == v1::CAUSE_PATH_HIDDEN ? Evidence::kPass : Evidence::kWarning;
}

// Between host and GPU, with nothing of gpuferry's in the way.
bool IsPlainCopy(const v1::Measurement& m) {
  return m.has_direction() && m.engine() <= v1::ENGINE_COPY && !m.has_strategy() &&
         !m.has_peer_access() && m.memory() != v1::MEMORY_MANAGED &&
         m.memory() != v1::MEMORY_MANAGED_PREFETCH;
}

// For a GPU that the run could not finish, whether that can confirm a fault.
bool IsFailure(const v1::Run& run, const v1::Finding& finding) {
  switch (finding.skip_reason()) {
    case v1::ERROR_REASON_WORKER_CRASHED:
      // A bug of ours would crash on every GPU.
      return std::ranges::any_of(CheckRecordsOf(run), HasFigures);
    case v1::ERROR_REASON_GPU_ERROR:
      // In any other experiment, one of our kernels may have caused it.
      return run.spec().has_transfer();
    default:
      return finding.skip_reason() == v1::ERROR_REASON_WORKER_HUNG ||
             finding.skip_reason() == v1::ERROR_REASON_GPU_UNAVAILABLE;
  }
}

}  // namespace

Evidence EvidenceOf(const v1::CheckRecord& check) {
  return {KindOfVerdict(check), check.likely_cause(), check.time(), check.run_id(), &check};
}

void ApplyRun(const v1::Run& run, const google::protobuf::Timestamp& now, Records& records) {
  const auto apply = [&](uint32_t index, const Evidence& evidence) {
    for (const v1::Device* gpu : AllDevices(run.environment())) {
      if (gpu->index() != index) continue;
      GpuRecord& record = FindOrAdd(records, *gpu);
      record = Advance(std::move(record), evidence);
    }
  };
  for (const v1::Measurement& m : run.measurements()) {
    // The host's IOMMU or ACS settings are what spoil a direct copy between two GPUs.
    if (m.status() != v1::MEASUREMENT_STATUS_FAILED || m.peer_access()) continue;
    const bool proven = run.spec().has_check() || IsPlainCopy(m);
    apply(m.gpu(),
          {proven ? Evidence::kWrongData : Evidence::kDoubt, v1::CAUSE_WRONG_DATA, now, run.id()});
  }
  if (!HasEnded(run.state()) || !ReachesGpus(run.environment())) return;

  for (const v1::CheckRecord& check : CheckRecordsOf(run)) {
    const Evidence evidence = EvidenceOf(check);
    // An interrupted run gets its end when the daemon next starts, which may be days later.
    const bool outdated =
        run.state() == v1::RUN_STATE_INTERRUPTED && check.verdict() != v1::VERDICT_FAIL;
    if (IsStandard(run, check) && !outdated)
      apply(check.environment().devices(0).index(), evidence);
  }
  for (const v1::Finding& finding : run.findings()) {
    if (finding.has_verdict() || !finding.has_skip_reason() || !finding.has_likely_cause())
      continue;
    apply(finding.gpu(), {IsFailure(run, finding) ? Evidence::kFailure : Evidence::kDoubt,
                          finding.likely_cause(), now, run.id()});
  }
  if (!run.spec().check().standard() || !run.has_verdict()) return;
  for (GpuRecord& record : records) {
    if (record.presence() != stored::v1::PRESENCE_ACCEPTED) continue;
    // A dead card that is still in its slot has just failed again.
    record.set_presence(record.health().needs_action() ? stored::v1::PRESENCE_MISSING
                                                       : stored::v1::PRESENCE_GONE);
  }
}

}  // namespace gpuferry::health
