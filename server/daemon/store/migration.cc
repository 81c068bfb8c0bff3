// The part of the Store that brings a history of format 1 up to format 2.
//
// It has two stages. The first rewrites records, a few runs at a time, so that it needs little room
// and a daemon that is killed keeps its progress. It only adds fields that format 1 allows, so the
// file is still a whole history of that format. The second is one transaction, which changes the
// tables and the format's number.
//
// To change format 2: fill in a message's field in lib/model/upgrade.cc, add a table to kTables in
// schema.cc, and fill that table in FinishMigration.
#include <spdlog/spdlog.h>

#include "server/daemon/store/schema.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

absl::Status UpgradeRecords(Database& database, int64_t first_run, int64_t last_run) {
  for (const RecordColumn& records : kRecordColumns) {
    // An upgrade only adds, so a record of the same length is up to date.
    RETURN_IF_ERROR(database.Execute(
        fmt::format("UPDATE {0} SET {1} = upgraded_{0}({1}) WHERE {2} BETWEEN ? AND ? AND "
                    "length(upgraded_{0}({1})) > length({1})",
                    records.table, records.column, records.run_column),
        {first_run, last_run}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Store::Migrate() {
  constexpr size_t kRunsInBatch = 16;
  spdlog::info("upgrading the history to format {}", kFormat);
  for (const RecordColumn& records : kRecordColumns)
    RETURN_IF_ERROR(writer_->Define(fmt::format("upgraded_{}", records.table), records.upgraded));
  ASSIGN_OR_RETURN(const auto runs, writer_->Integers("SELECT serial FROM runs ORDER BY serial"));
  for (size_t first = 0; first < runs.size(); first += kRunsInBatch) {
    const size_t last = std::min(first + kRunsInBatch, runs.size()) - 1;
    RETURN_IF_ERROR(file_->Write(HistoryFile::Space::kWithReserve, [&] {
      return UpgradeRecords(*writer_, runs[first], runs[last]);
    }));
  }
  return file_->WriteAndSync([&] { return FinishMigration(); });
}

absl::Status Store::FinishMigration() {
  RETURN_IF_ERROR(UpdateTables(*writer_));
  // 0.1.0 kept no check record of a run that found wrong data. Records are in the order of their
  // runs, so only runs after the last record can get one.
  ASSIGN_OR_RETURN(
      const std::vector<int64_t> unrecorded,
      writer_->Integers("SELECT serial FROM runs WHERE state = ? AND experiment = ? AND serial > "
                        "ifnull((SELECT max(run) FROM checks), 0) ORDER BY serial",
                        {v1::RUN_STATE_FAILED, v1::EXPERIMENT_CHECK}));
  for (const int64_t serial : unrecorded) {
    ASSIGN_OR_RETURN(const v1::Run run, ReadRun(serial));
    RETURN_IF_ERROR(UpdateDerivedTables(serial, run));
  }
  for (const bool simulated : {false, true}) {
    ASSIGN_OR_RETURN(const health::Records records, HealthFromChecks(simulated));
    RETURN_IF_ERROR(WriteHealth(simulated, records));
  }
  return absl::OkStatus();
}

}  // namespace gpuferry
