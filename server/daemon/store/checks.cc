// The parts of the Store that keep each check's record, and say what earlier checks found.
#include "lib/model/checks.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "server/daemon/store/store.h"

namespace gpuferry {

absl::StatusOr<v1::CheckRecord> Store::ReadCheck(const Row& row) {
  ASSIGN_OR_RETURN(v1::CheckRecord record, row.Parse<v1::CheckRecord>(0));
  record.set_baseline(row.Integer(1) != 0);
  return record;
}

absl::Status Store::InsertCheck(int64_t serial, const v1::CheckRecord& record, bool standard) {
  if (record.environment().devices().empty()) return absl::OkStatus();
  return writer_->Execute(
      "INSERT INTO checks (run, gpu_uuid, standard, verdict, body) VALUES (?, ?, ?, ?, ?)",
      {serial, record.environment().devices(0).uuid(), standard, record.verdict(),
       Blob{ToRecord(record)}});
}

absl::StatusOr<std::vector<v1::CheckRecord>> Store::LatestChecks(Database& database,
                                                                 const std::string& condition,
                                                                 const SqlValues& values,
                                                                 int most) {
  ASSIGN_OR_RETURN(std::vector<v1::CheckRecord> checks,
                   database.Select<v1::CheckRecord>(
                       fmt::format("{} WHERE {} ORDER BY checks.serial DESC LIMIT {}",
                                   kCheckColumns, condition, most),
                       values, ReadCheck));
  std::ranges::reverse(checks);
  return checks;
}

absl::StatusOr<worker::v1::GpuHistory> Store::HistoryOf(const v1::Device& gpu, bool simulated) {
  constexpr int kChecksInHistory = 30;
  worker::v1::GpuHistory history;
  const std::lock_guard guard(read_mutex_);
  ASSIGN_OR_RETURN(
      std::vector<v1::CheckRecord> checks,
      LatestChecks(
          *reader_,
          "+gpu_uuid = ? AND run IN (SELECT serial FROM runs INDEXED BY baselines WHERE baseline)",
          {gpu.uuid()}, 1));
  if (!checks.empty() && IsEvidence(checks[0])) *history.mutable_baseline() = checks[0];
  ASSIGN_OR_RETURN(
      checks,
      LatestChecks(
          *reader_,
          "gpu_uuid = ? AND standard AND run > ifnull((SELECT serial FROM runs WHERE id = ?), 0)",
          {gpu.uuid(), history.baseline().run_id()}, kChecksInHistory));
  // The health record has the usual level, even if every run has been removed.
  const std::shared_ptr<const health::Records> records = Health(simulated);
  if (const health::GpuRecord* record = health::Find(*records, gpu)) {
    const v1::CheckRecord& last = record->last_measured();
    if (last.time() > history.baseline().time() &&
        std::ranges::count(checks, last.run_id(), &v1::CheckRecord::run_id) == 0)
      checks.push_back(last);
  }
  for (const v1::CheckRecord& check : checks) {
    if (HasFigures(check)) *history.add_checks() = check;
  }
  return history;
}

absl::Status Store::CheckIsEvidence(const std::string& id, int64_t serial) {
  ASSIGN_OR_RETURN(const auto records, writer_->Records<v1::CheckRecord>(
                                           "SELECT body FROM checks WHERE run = ?", {serial}));
  if (records.empty() || std::ranges::any_of(records, IsEvidence)) return absl::OkStatus();
  return WithHint(BadInput("run {} was slowed by other work, so it cannot be a baseline", id),
                  "check again when the host is free");
}

}  // namespace gpuferry
