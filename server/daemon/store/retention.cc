// The parts of the Store that remove runs.
#include <spdlog/spdlog.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "server/daemon/store/store.h"

namespace gpuferry {

absl::Status Store::Delete(const std::string& id) {
  const std::lock_guard guard(write_mutex_);
  ASSIGN_OR_RETURN(const RunRow run, Find(*writer_, id));
  if (!HasEnded(run.state))
    return WithHint(BadInput("run {} is still {}", id, NameOf(run.state)), "cancel it first");
  return Remove({run.serial});
}

absl::Status Store::Remove(std::vector<int64_t> serials) {
  const auto remove = [&]() -> absl::Status {
    for (const int64_t serial : serials)
      RETURN_IF_ERROR(writer_->Execute("DELETE FROM runs WHERE serial = ?", {serial}));
    return absl::OkStatus();
  };
  absl::Status status = file_->Write(HistoryFile::Space::kWithReserve, remove);
  if (IsOutOfRoom(status)) {
    serials.resize(1);
    RETURN_IF_ERROR(RemoveEventsInSteps(serials[0]));
    status = file_->Write(HistoryFile::Space::kWithReserve, remove);
  }
  RETURN_IF_ERROR(status);
  file_->SetRunCount(run_count_ -= serials.size());
  return absl::OkStatus();
}

// For a run that is too large for the log to hold its deletion.
absl::Status Store::RemoveEventsInSteps(int64_t serial) {
  constexpr int64_t kStep = 32;
  ASSIGN_OR_RETURN(int64_t last,
                   writer_->Integer("SELECT last_sequence FROM runs WHERE serial = ?", {serial}));
  while ((last -= kStep) > 0) {
    RETURN_IF_ERROR(file_->Write(HistoryFile::Space::kWithReserve, [&]() -> absl::Status {
      RETURN_IF_ERROR(
          writer_->Execute("DELETE FROM events WHERE run = ? AND sequence > ?", {serial, last}));
      return writer_->Execute("UPDATE runs SET last_sequence = ? WHERE serial = ?", {last, serial});
    }));
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Store::Prune(uint64_t keep_runs, const Creation& newest_expired) {
  // Few at a time, so that a run that is being queued does not wait long.
  constexpr uint64_t kBatch = 200;
  const std::lock_guard guard(write_mutex_);
  file_->Refresh();
  const uint64_t excess = run_count_ - std::min(run_count_, keep_runs);
  const Creation bound = excess > 0 ? Creation{INT64_MAX, INT64_MAX} : newest_expired;
  // A unary plus stops SQLite from using that column's index.
  ASSIGN_OR_RETURN(
      const std::vector<int64_t> serials,
      writer_->Integers(
          "SELECT serial FROM runs WHERE serial <= ? AND +created <= ? AND +state >= ? AND NOT "
          "+baseline ORDER BY serial LIMIT ?",
          {bound.serial, bound.unix_microseconds, v1::RUN_STATE_SUCCEEDED,
           static_cast<int64_t>(excess > 0 ? std::min(excess, kBatch) : kBatch)}));
  if (serials.empty()) return false;
  const uint64_t before = run_count_;
  RETURN_IF_ERROR(Remove(serials));
  spdlog::info("removed {} beyond {}", Counted(before - run_count_, "old run"),
               excess > 0 ? "--keep-runs" : "--keep-for");
  return true;
}

absl::StatusOr<std::vector<Creation>> Store::Creations() {
  const std::lock_guard guard(read_mutex_);
  return reader_->Select<Creation>(
      "SELECT serial, created FROM runs INDEXED BY runs_by_time ORDER BY serial", {},
      [](const Row& row) {
        return Creation{row.Integer(0), row.Integer(1)};
      });
}

absl::StatusOr<int64_t> Store::NewestSerial() {
  const std::lock_guard guard(read_mutex_);
  return reader_->Integer("SELECT max(serial) FROM runs");
}

}  // namespace gpuferry
