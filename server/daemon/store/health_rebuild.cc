// The part of the Store that makes health records from stored checks, for a history that has none:
// one of format 1, or one whose records were lost to damage.
#include <algorithm>

#include "lib/model/checks.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

// How far back to look for a check that started, and for the start of a GPU's fault.
constexpr int kMostRowsSearched = 2000;

// Format 1 had other rules, and a GPU keeps the state that they gave it.
health::GpuRecord Replay(health::GpuRecord record, v1::CheckRecord check) {
  if (check.likely_cause() == v1::CAUSE_GPU_MISSING) {
    if (!health::ReachesGpus(check.environment())) return record;
    // A card that had vanished was only a warning, but is a failure now.
    check.set_verdict(v1::VERDICT_FAIL);
  }
  health::Evidence evidence = health::EvidenceOf(check);
  v1::GpuHealth& state = *record.mutable_health();
  // A pass ended even wrong data, and a warning ended a suspicion.
  if (evidence.kind == health::Evidence::kPass) state.clear_cause();
  if (evidence.kind == health::Evidence::kWarning) state.clear_suspect();
  // A GPU with no UUID has only its latest record, which says whether it was missing before.
  if (record.device().uuid().empty()) state.set_suspect(check.has_bad_since_time());
  return health::Advance(std::move(record), evidence);
}

}  // namespace

absl::StatusOr<health::Records> Store::HealthFromChecks(bool simulated) {
  v1::Run latest;
  RETURN_IF_ERROR(writer_->Execute(
      "SELECT summary, baseline FROM runs WHERE experiment = ? AND simulated = ? AND state >= ? "
      "ORDER BY serial DESC LIMIT ?",
      {v1::EXPERIMENT_CHECK, simulated, v1::RUN_STATE_SUCCEEDED, kMostRowsSearched},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(latest, row.Parse<v1::Run>(0));
        latest.set_baseline(row.Integer(1) != 0);
        return health::ReachesGpus(latest.environment()) ? absl::CancelledError()
                                                         : absl::OkStatus();
      }));
  health::Records records;
  for (const v1::Device* gpu : AllDevices(latest.environment())) {
    // A baseline accepts that a card is gone.
    if (!latest.baseline() || !gpu->has_missing_since_time()) health::FindOrAdd(records, *gpu);
  }
  // A check of 0.1.0 lists only the GPUs that it measured. A probe finds which others are there.
  ASSIGN_OR_RETURN(
      const std::vector<v1::CheckRecord> others,
      LatestChecks(*writer_,
                   "simulated = ? AND checks.serial IN (SELECT max(serial) FROM checks WHERE "
                   "standard AND gpu_uuid != '' GROUP BY gpu_uuid)",
                   {simulated}, kMostExpectedGpus));
  for (const v1::CheckRecord& check : others) {
    const v1::Device& gpu = check.environment().devices(0);
    if (health::Find(records, gpu) == nullptr)
      health::FindOrAdd(records, gpu).set_presence(stored::v1::PRESENCE_GONE);
  }
  for (health::GpuRecord& record : records) {
    const v1::Device gpu = record.device();
    const bool named = !gpu.uuid().empty();
    ASSIGN_OR_RETURN(
        const std::vector<v1::CheckRecord> checks,
        LatestChecks(*writer_, named ? "gpu_uuid = ? AND standard" : "id = ? AND gpu_uuid = ''",
                     {named ? gpu.uuid() : latest.id()}, kMostRowsSearched));
    for (const v1::CheckRecord& check : checks) {
      // Retention spares a baseline, and may have removed passes that came after it.
      const bool superseded =
          check.baseline() && check.verdict() != v1::VERDICT_PASS && &check != &checks.back();
      if (!superseded && (named || check.environment().devices(0).index() == gpu.index()))
        record = Replay(std::move(record), check);
    }
  }
  return records;
}

absl::Status Store::RestoreHealth(bool simulated, const health::Records& found) {
  return ChangeHealth(simulated, [&](health::Records& records) -> absl::Status {
    ASSIGN_OR_RETURN(const health::Records rebuilt, HealthFromChecks(simulated));
    const auto slots = std::ranges::count_if(rebuilt, health::IsExpected);
    records.clear();
    for (const health::GpuRecord& record : found)
      health::FindOrAdd(records, record.device()) = record;
    for (const health::GpuRecord& record : rebuilt) {
      if (health::Find(found, record.device()) != nullptr) continue;
      // The checks may name cards that have been replaced since, and those are not missing.
      const bool full = std::ranges::count_if(records, health::IsExpected) >= slots;
      records.push_back(record);
      if (full) records.back().set_presence(stored::v1::PRESENCE_GONE);
    }
    for (health::GpuRecord& record : records)
      record = health::Advance(std::move(record), {health::Evidence::kLoss});
    return absl::OkStatus();
  });
}

}  // namespace gpuferry
