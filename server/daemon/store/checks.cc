// The parts of the Store that say what earlier checks found.
#include "lib/model/checks.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "lib/model/causes.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

using google::protobuf::Timestamp;

// Enough for a GPU's usual level. Each record also stores that level, so older ones still count.
constexpr int kChecksInHistory = 30;
// How far back to look past runs and records that hold nothing.
constexpr int kMostRowsSearched = 2000;

// Finds since when a GPU has been bad. A bad spell starts with a standard check that needs action,
// and ends with one that passes. Each check in between stores the start.
class Earliest {
 public:
  void Add(const Timestamp& time) {
    if (time != Timestamp() && (!time_ || time < *time_)) time_ = time;
  }

  // Returns whether an earlier record may know of an earlier start. One without a start is the
  // first of its spell, or comes from 0.1.0.
  bool Add(const v1::CheckRecord& record) {
    if (record.verdict() == v1::VERDICT_PASS) return false;
    Add(record.bad_since_time());
    if (record.has_bad_since_time()) return false;
    if (NeedsAction(record.verdict(), record.likely_cause())) {
      Add(record.time());
      Add(record.usual().slower_since_time());
      for (const v1::Device& gpu : record.environment().devices()) Add(gpu.missing_since_time());
    }
    return true;
  }

  const std::optional<Timestamp>& time() const { return time_; }

 private:
  std::optional<Timestamp> time_;
};

}  // namespace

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

    // Any other check is recorded only if it warns or fails, or is the first pass after that.
    ASSIGN_OR_RETURN(const int64_t latest,
                     writer_->Integer("SELECT verdict FROM checks WHERE gpu_uuid = ? AND standard "
                                      "ORDER BY serial DESC LIMIT 1",
                                      {gpu.uuid()}));
    if (finding->standard_verdict() == v1::VERDICT_PASS && latest <= v1::VERDICT_PASS) continue;
    SetVerdict(finding->standard_verdict(), finding->standard_cause(), record);
    if (record.verdict() != v1::VERDICT_PASS && finding->has_bad_since_time())
      *record.mutable_bad_since_time() = finding->bad_since_time();
    RETURN_IF_ERROR(insert(record, true));
  }
  return absl::OkStatus();
}

absl::Status Store::VisitChecks(const std::string& condition, const SqlValues& values,
                                const CheckVisitor& visit) {
  const std::lock_guard guard(read_mutex_);
  return reader_->Execute(fmt::format("{} WHERE {} ORDER BY checks.serial DESC LIMIT {}",
                                      kCheckColumns, condition, kMostRowsSearched),
                          values, [&](const Row& row) -> absl::Status {
                            ASSIGN_OR_RETURN(const v1::CheckRecord record, ReadCheck(row));
                            return visit(record) ? absl::OkStatus() : absl::CancelledError();
                          });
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
  ASSIGN_OR_RETURN(const auto records, writer_->Records<v1::CheckRecord>(
                                           "SELECT body FROM checks WHERE run = ?", {serial}));
  if (records.empty() || std::ranges::any_of(records, IsEvidence)) return absl::OkStatus();
  return WithHint(BadInput("run {} was slowed by other work, so it cannot be a baseline", id),
                  "check again when the host is free");
}

absl::StatusOr<v1::Run> Store::FindCheckRun(Which which, bool simulated) {
  v1::Run found;
  const std::lock_guard guard(read_mutex_);
  RETURN_IF_ERROR(reader_->Execute(
      fmt::format(
          "SELECT summary FROM runs INDEXED BY {} experiment = ? AND simulated = ? AND "
          "state >= ? ORDER BY serial DESC LIMIT {}",
          which == Which::kBaseline ? "baselines WHERE baseline AND" : "runs_by_experiment WHERE",
          kMostRowsSearched),
      {v1::EXPERIMENT_CHECK, simulated, v1::RUN_STATE_SUCCEEDED},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(found, row.Parse<v1::Run>(0));
        return found.has_environment() ? absl::CancelledError() : absl::OkStatus();
      }));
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

absl::StatusOr<std::optional<Timestamp>> Store::StartOfBadSpell(const v1::Device& gpu,
                                                                bool simulated) {
  Earliest start;
  if (gpu.uuid().empty()) {
    // It has no record of ever passing, so only the last check can say that it is still missing.
    ASSIGN_OR_RETURN(const std::vector<v1::CheckRecord> missing, MissingGpus(simulated));
    for (const v1::CheckRecord& record : missing) {
      const v1::Device& was = record.environment().devices(0);
      if (was.pci_bus_id() == gpu.pci_bus_id() && was.index() == gpu.index()) start.Add(record);
    }
    return start.time();
  }
  bool newest = true;
  bool open = true;
  RETURN_IF_ERROR(VisitChecks("gpu_uuid = ? AND standard", {gpu.uuid()}, [&](const auto& record) {
    // Retention spares a baseline, and may have removed passes that came after it.
    if (!std::exchange(newest, false) && record.baseline()) return false;
    return open = start.Add(record);
  }));
  if (!open) return start.time();
  // Retention may have left only checks that were not standard. They have no index, so only the
  // latest records are searched.
  RETURN_IF_ERROR(VisitChecks(
      "+gpu_uuid = ? AND NOT baseline AND checks.serial > (SELECT max(serial) FROM checks) - ? AND "
      "verdict > ?",
      {gpu.uuid(), kMostRowsSearched, v1::VERDICT_PASS}, [&](const v1::CheckRecord& record) {
        start.Add(record.bad_since_time());
        return false;
      }));
  return start.time();
}

absl::StatusOr<std::vector<v1::CheckRecord>> Store::ChecksSincePass(const std::string& gpu_uuid) {
  std::vector<v1::CheckRecord> checks;
  RETURN_IF_ERROR(VisitChecks("gpu_uuid = ? AND standard", {gpu_uuid}, [&](const auto& record) {
    // Retention spares a baseline, and may have removed passes that came after it.
    if (!checks.empty() && record.baseline() && record.verdict() != v1::VERDICT_PASS) return false;
    checks.push_back(record);
    return record.verdict() != v1::VERDICT_PASS &&
           (record.has_bad_since_time() || record.beside_other_work() ||
            NeedsAction(record.verdict(), record.likely_cause()));
  }));
  return checks;
}

absl::Status Store::AddBadSince(const std::string& id, v1::Finding& finding) {
  if (std::max(finding.verdict(), finding.standard_verdict()) <= v1::VERDICT_PASS)
    return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Run run, Summary(id));
  Earliest start;
  if (NeedsAction(finding.verdict(), finding.likely_cause()))
    start.Add(finding.usual().slower_since_time());
  for (const v1::Device* gpu : AllDevices(run.environment())) {
    if (gpu->index() != finding.gpu()) continue;
    ASSIGN_OR_RETURN(const std::optional<Timestamp> known, StartOfBadSpell(*gpu, run.simulated()));
    if (known) start.Add(*known);
    if (gpu->missing_since_time() < run.create_time()) start.Add(gpu->missing_since_time());
  }
  if (start.time()) *finding.mutable_bad_since_time() = *start.time();
  return absl::OkStatus();
}

}  // namespace gpuferry
