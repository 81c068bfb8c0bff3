// The parts of the Store that say what earlier checks found.
#include "common/model/checks.h"

#include <algorithm>

#include "common/model/upgrade.h"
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
