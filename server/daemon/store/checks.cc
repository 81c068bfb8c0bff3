// The parts of the Store that say what earlier checks found.
#include "lib/model/checks.h"

#include <algorithm>

#include "lib/model/upgrade.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

// Enough for a level. Each check also hands the level on, so older ones still count.
constexpr int kChecksInHistory = 30;
// How far back to look past runs and records that hold nothing.
constexpr int kMostRowsSearched = 2000;

}  // namespace

absl::StatusOr<v1::CheckRecord> Store::ReadCheck(const Row& row) {
  ASSIGN_OR_RETURN(v1::CheckRecord record, row.Parse<v1::CheckRecord>(0));
  record.set_baseline(row.Integer(1) != 0);
  Upgrade(record);
  return record;
}

absl::Status Store::InsertCheck(int64_t serial, const v1::CheckRecord& record, bool standard) {
  if (record.environment().devices().empty()) return absl::OkStatus();
  return writer_->Execute(
      "INSERT INTO checks (run, gpu_uuid, standard, verdict, body) VALUES (?, ?, ?, ?, ?)",
      {serial, record.environment().devices(0).uuid(), int64_t{standard ? 1 : 0},
       int64_t{record.verdict()}, Blob{ToRecord(record)}});
}

absl::Status Store::AddChecks(int64_t serial, const v1::Run& run,
                              const std::vector<v1::CheckRecord>& records) {
  const auto insert = [&](const v1::CheckRecord& record, bool standard) {
    return InsertCheck(serial, record,
                       standard && record.likely_cause() != v1::CAUSE_OTHER_PROCESS);
  };
  for (v1::CheckRecord record : records) {
    // Wrong data and a missing GPU have nothing to do with floors or sampling.
    const bool standard = run.spec().check().standard() || !HasFigures(record);
    RETURN_IF_ERROR(insert(record, standard));
    const v1::Device& gpu = record.environment().devices(0);
    const v1::Finding* finding = VerdictOn(run, gpu.index());
    if (standard || finding == nullptr || !finding->has_standard_verdict()) continue;

    // Other checks enter the history only with bad news, or with the end of it.
    int64_t latest = v1::VERDICT_PASS;
    RETURN_IF_ERROR(writer_->Execute(
        "SELECT verdict FROM checks WHERE gpu_uuid = ? AND standard ORDER BY serial DESC LIMIT 1",
        {gpu.uuid()}, [&](const Row& row) {
          latest = row.Integer(0);
          return absl::OkStatus();
        }));
    if (finding->standard_verdict() == v1::VERDICT_PASS && latest == v1::VERDICT_PASS) continue;
    SetVerdict(finding->standard_verdict(), finding->standard_cause(), record);
    if (record.verdict() != v1::VERDICT_PASS && finding->has_bad_since_time())
      *record.mutable_bad_since_time() = finding->bad_since_time();
    RETURN_IF_ERROR(insert(record, true));
  }
  return absl::OkStatus();
}

// Release 1 kept no record of a check that found wrong data. Only those after the last record can
// still be a GPU's latest.
absl::Status Store::AddUnrecordedFailures() {
  std::vector<int64_t> serials;
  RETURN_IF_ERROR(writer_->Execute(
      "SELECT serial FROM runs WHERE state = ? AND +experiment = ? AND serial > "
      "ifnull((SELECT max(run) FROM checks), 0) ORDER BY serial DESC LIMIT 100",
      {int64_t{v1::RUN_STATE_FAILED}, int64_t{v1::EXPERIMENT_CHECK}}, [&](const Row& row) {
        serials.insert(serials.begin(), row.Integer(0));
        return absl::OkStatus();
      }));
  for (const int64_t serial : serials)
    RETURN_IF_ERROR(file_->Write(HistoryFile::Urgency::kOrdinary, [&] {
      return UpdateDerivedTables(serial, v1::RUN_STATE_FAILED);
    }));
  return absl::OkStatus();
}

absl::Status Store::VisitChecks(const std::string& condition, const std::vector<SqlValue>& values,
                                const CheckVisitor& visit) {
  const std::lock_guard guard(read_mutex_);
  const absl::Status status =
      reader_->Execute(fmt::format("{} WHERE {} ORDER BY checks.serial DESC LIMIT {}",
                                   kCheckColumns, condition, kMostRowsSearched),
                       values, [&](const Row& row) -> absl::Status {
                         ASSIGN_OR_RETURN(const v1::CheckRecord record, ReadCheck(row));
                         return visit(record) ? absl::OkStatus() : absl::CancelledError();
                       });
  return absl::IsCancelled(status) ? absl::OkStatus() : status;
}

absl::StatusOr<std::optional<v1::CheckRecord>> Store::LatestCheck(const std::string& gpu_uuid) {
  std::optional<v1::CheckRecord> latest;
  if (gpu_uuid.empty()) return latest;
  RETURN_IF_ERROR(VisitChecks("gpu_uuid = ? AND standard", {gpu_uuid}, [&](const auto& record) {
    latest = record;
    return false;
  }));
  return latest;
}

absl::StatusOr<worker::v1::GpuHistory> Store::HistoryOf(const std::string& gpu_uuid) {
  worker::v1::GpuHistory history;
  RETURN_IF_ERROR(VisitChecks(
      "+gpu_uuid = ? AND run IN (SELECT serial FROM runs INDEXED BY baselines WHERE baseline)",
      {gpu_uuid}, [&](const v1::CheckRecord& record) {
        if (IsEvidence(record)) *history.mutable_baseline() = record;
        return false;
      }));
  RETURN_IF_ERROR(VisitChecks(
      "gpu_uuid = ? AND standard AND run > ifnull((SELECT serial FROM runs WHERE id = ?), 0)",
      {gpu_uuid, history.baseline().run_id()}, [&](const v1::CheckRecord& record) {
        if (HasFigures(record)) *history.add_checks() = record;
        return history.checks_size() < kChecksInHistory;
      }));
  std::reverse(history.mutable_checks()->pointer_begin(), history.mutable_checks()->pointer_end());
  return history;
}

absl::Status Store::CheckIsEvidence(const std::string& id, int64_t serial) {
  bool any = false;
  bool evidence = false;
  RETURN_IF_ERROR(writer_->Execute(fmt::format("{} WHERE run = ?", kCheckColumns), {serial},
                                   [&](const Row& row) -> absl::Status {
                                     ASSIGN_OR_RETURN(const v1::CheckRecord record, ReadCheck(row));
                                     any = true;
                                     evidence = evidence || IsEvidence(record);
                                     return absl::OkStatus();
                                   }));
  if (evidence || !any) return absl::OkStatus();
  return WithHint(BadInput("run {} was slowed by other work, so it cannot be a baseline", id),
                  "check again when the host is free");
}

absl::StatusOr<v1::Run> Store::FindCheckRun(Which which, bool simulated) {
  v1::Run found;
  const std::lock_guard guard(read_mutex_);
  const absl::Status status = reader_->Execute(
      fmt::format(
          "SELECT summary FROM runs INDEXED BY {} experiment = ? AND simulated = ? AND "
          "state >= ? ORDER BY serial DESC LIMIT {}",
          which == Which::kBaseline ? "baselines WHERE baseline AND" : "runs_by_experiment WHERE",
          kMostRowsSearched),
      {int64_t{v1::EXPERIMENT_CHECK}, int64_t{simulated ? 1 : 0}, int64_t{v1::RUN_STATE_SUCCEEDED}},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(found, row.Parse<v1::Run>(0));
        return found.has_environment() ? absl::CancelledError() : absl::OkStatus();
      });
  if (!absl::IsCancelled(status)) RETURN_IF_ERROR(status);
  return found;
}

absl::StatusOr<v1::Environment> Store::CheckedHost(Which which, bool simulated) {
  ASSIGN_OR_RETURN(const v1::Run run, FindCheckRun(which, simulated));
  return run.environment();
}

absl::StatusOr<std::vector<v1::CheckRecord>> Store::MissingGpus(bool simulated) {
  ASSIGN_OR_RETURN(const v1::Run latest, FindCheckRun(Which::kLatest, simulated));
  std::vector<v1::CheckRecord> missing;
  RETURN_IF_ERROR(VisitChecks("run = (SELECT serial FROM runs WHERE id = ?)", {latest.id()},
                              [&](const v1::CheckRecord& record) {
                                if (record.likely_cause() == v1::CAUSE_GPU_MISSING)
                                  missing.push_back(record);
                                return true;
                              }));
  return missing;
}

}  // namespace gpuferry
