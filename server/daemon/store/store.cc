// The events table. The tables that are derived from it are in summaries.cc and checks.cc.
#include "server/daemon/store/store.h"

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/errors.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "common/model/upgrade.h"
#include "server/daemon/store/schema.h"

namespace gpuferry {
namespace {

constexpr size_t kEventPageBytes = 2 * kMiB;

int64_t Stamp(v1::Event& event) {
  const int64_t microseconds = absl::ToUnixMicros(absl::Now());
  event.mutable_time()->set_seconds(microseconds / 1'000'000);
  event.mutable_time()->set_nanos(static_cast<int32_t>(microseconds % 1'000'000 * 1000));
  return microseconds;
}

SqlValue TextOrNull(const std::string& text) {
  return text.empty() ? SqlValue(nullptr) : SqlValue(text);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  std::unique_ptr<Store> store(new Store());
  ASSIGN_OR_RETURN(store->writer_, Database::Open(path));
  RETURN_IF_ERROR(PrepareSchema(*store->writer_, path));
  ASSIGN_OR_RETURN(store->run_count_, store->writer_->Integer("SELECT count(*) FROM runs"));
  // On a full disk, the history still has to open. The next start tries again.
  store->AddUnrecordedFailures().IgnoreError();
  ASSIGN_OR_RETURN(store->reader_, Database::Open(path));
  RETURN_IF_ERROR(store->reader_->ExecuteScript("PRAGMA query_only = ON"));
  return store;
}

absl::StatusOr<Store::RunRow> Store::Find(Database& database, const std::string& id) {
  std::optional<RunRow> found;
  RETURN_IF_ERROR(
      database.Execute("SELECT serial, state, last_sequence, simulated FROM runs WHERE id = ?",
                       {id}, [&](const Row& row) {
                         found = {row.Integer(0), static_cast<v1::RunState>(row.Integer(1)),
                                  row.Integer(2), row.Integer(3) != 0};
                         return absl::OkStatus();
                       }));
  if (!found)
    return Failure(v1::ERROR_REASON_RUN_NOT_FOUND, fmt::format("there is no run {}", Quoted(id)),
                   "'gpuferry runs list' shows the ids");
  return *found;
}

absl::Status Store::Create(v1::Event queued, const std::string& request_id) {
  queued.set_sequence(1);
  const int64_t created = Stamp(queued);
  v1::Run run;
  ApplyEvent(queued, run);
  const std::lock_guard guard(write_mutex_);
  RETURN_IF_ERROR(writer_->Transaction([&]() -> absl::Status {
    RETURN_IF_ERROR(writer_->Execute(
        "INSERT INTO runs (id, request_id, created, simulated, experiment, recipe, state, "
        "last_sequence, summary) VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?)",
        {run.id(), TextOrNull(request_id), created, int64_t{run.simulated() ? 1 : 0},
         int64_t{ExperimentOf(run.spec())}, TextOrNull(run.spec().recipe()), int64_t{run.state()},
         Blob{run.SerializeAsString()}}));
    ASSIGN_OR_RETURN(const int64_t serial, writer_->Integer("SELECT last_insert_rowid()"));
    for (const auto& [key, value] : run.spec().labels())
      RETURN_IF_ERROR(
          writer_->Execute("INSERT INTO labels VALUES (?, ?, ?)", {serial, key, value}));
    return writer_->Execute("INSERT INTO events VALUES (?, 1, ?)",
                            {serial, Blob{queued.SerializeAsString()}});
  }));
  ++run_count_;
  return absl::OkStatus();
}

absl::Status Store::Append(const std::string& id, v1::Event event) {
  const std::lock_guard guard(write_mutex_);
  // Every commit survives a crash of the process. Only a run's end is also fsynced against power
  // loss.
  const bool last = event.has_ended();
  if (last) RETURN_IF_ERROR(writer_->ExecuteScript("PRAGMA synchronous = FULL"));
  const absl::Cleanup relax = [&] {
    if (last) writer_->ExecuteScript("PRAGMA synchronous = NORMAL").IgnoreError();
  };
  return writer_->Transaction([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const RunRow run, Find(*writer_, id));
    if (HasEnded(run.state))
      return Error(absl::StatusCode::kFailedPrecondition, "run {} has ended", id);
    event.set_run_id(id);
    RETURN_IF_ERROR(Insert(run, event));
    return last ? UpdateDerivedTables(run.serial, event.ended().state()) : absl::OkStatus();
  });
}

absl::Status Store::Insert(const RunRow& run, v1::Event& event) {
  const int64_t sequence = run.last_sequence + 1;
  event.set_sequence(sequence);
  event.set_simulated(run.simulated);
  Stamp(event);
  RETURN_IF_ERROR(writer_->Execute("INSERT INTO events VALUES (?, ?, ?)",
                                   {run.serial, sequence, Blob{event.SerializeAsString()}}));
  RETURN_IF_ERROR(writer_->Execute(
      "UPDATE runs SET last_sequence = ?, measurements = measurements + ? WHERE serial = ?",
      {sequence, int64_t{event.has_measurement() ? 1 : 0}, run.serial}));
  if (event.has_measurement() || event.has_finding()) return absl::OkStatus();
  v1::Run summary;
  RETURN_IF_ERROR(writer_->Execute("SELECT summary FROM runs WHERE serial = ?", {run.serial},
                                   [&](const Row& row) -> absl::Status {
                                     ASSIGN_OR_RETURN(summary, row.Parse<v1::Run>(0));
                                     return absl::OkStatus();
                                   }));
  ApplyEvent(event, summary);
  return writer_->Execute(
      "UPDATE runs SET state = ?, summary = ? WHERE serial = ?",
      {int64_t{summary.state()}, Blob{summary.SerializeAsString()}, run.serial});
}

absl::StatusOr<EventPage> Store::Events(const std::string& id, uint64_t after_sequence,
                                        uint32_t most) {
  const std::lock_guard guard(read_mutex_);
  ASSIGN_OR_RETURN(const RunRow run, Find(*reader_, id));
  if (after_sequence > static_cast<uint64_t>(run.last_sequence)) {
    return Error(absl::StatusCode::kOutOfRange, "run {} has {}, so there is none after number {}",
                 id, Counted(run.last_sequence, "event"), after_sequence);
  }
  EventPage page{.ended = HasEnded(run.state)};
  size_t bytes = 0;
  const auto first = static_cast<int64_t>(after_sequence);
  const absl::Status status = reader_->Execute(
      "SELECT body FROM events WHERE run = ? AND sequence > ? AND sequence <= ? ORDER BY sequence",
      {run.serial, first, std::min(run.last_sequence, first + most)},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(page.events.emplace_back(), row.Parse<v1::Event>(0));
        if (page.events.back().has_finding()) Upgrade(*page.events.back().mutable_finding());
        bytes += page.events.back().ByteSizeLong();
        return bytes < kEventPageBytes ? absl::OkStatus() : absl::CancelledError();
      });
  if (!absl::IsCancelled(status)) RETURN_IF_ERROR(status);
  page.more = first + static_cast<int64_t>(page.events.size()) < run.last_sequence;
  if (page.more && page.events.empty())
    return Failure(v1::ERROR_REASON_RUN_NOT_FOUND, fmt::format("run {} was deleted", id));
  return page;
}

absl::StatusOr<std::optional<std::string>> Store::FindRequest(const std::string& request_id) {
  std::optional<std::string> id;
  const std::lock_guard guard(read_mutex_);
  RETURN_IF_ERROR(reader_->Execute("SELECT id FROM runs WHERE request_id = ?", {request_id},
                                   [&](const Row& row) {
                                     id = row.Bytes(0);
                                     return absl::OkStatus();
                                   }));
  return id;
}

absl::Status Store::Delete(const std::string& id) {
  const std::lock_guard guard(write_mutex_);
  ASSIGN_OR_RETURN(const RunRow run, Find(*writer_, id));
  if (!HasEnded(run.state))
    return WithHint(BadInput("run {} is still {}", id, NameOf(run.state)), "cancel it first");
  RETURN_IF_ERROR(writer_->Execute("DELETE FROM runs WHERE serial = ?", {run.serial}));
  --run_count_;
  return absl::OkStatus();
}

absl::Status Store::SetBaseline(const std::string& id, bool baseline) {
  const std::lock_guard guard(write_mutex_);
  return writer_->Transaction([&]() -> absl::Status {
    ASSIGN_OR_RETURN(const RunRow run, Find(*writer_, id));
    if (baseline && run.state != v1::RUN_STATE_SUCCEEDED)
      return BadInput("run {} is {}, and only one that succeeded can be a baseline", id,
                      NameOf(run.state));
    if (baseline) {
      RETURN_IF_ERROR(CheckIsEvidence(id, run.serial));
      RETURN_IF_ERROR(
          writer_->Execute("UPDATE runs SET baseline = 0 WHERE baseline AND (experiment, "
                           "simulated) = (SELECT experiment, simulated FROM runs WHERE serial = ?)",
                           {run.serial}));
    }
    return writer_->Execute("UPDATE runs SET baseline = ? WHERE serial = ?",
                            {int64_t{baseline ? 1 : 0}, run.serial});
  });
}

absl::StatusOr<bool> Store::Prune(const Retention& retention) {
  // Few at a time, so that a run that is being queued does not wait long.
  constexpr int64_t kBatch = 200;
  const std::lock_guard guard(write_mutex_);
  const auto excess = static_cast<int64_t>(run_count_ - std::min(run_count_, retention.runs));
  const int64_t oldest = absl::ToUnixMicros(absl::Now() - absl::Seconds(retention.seconds));
  // A unary plus stops SQLite from using that column's index, which leaves the one on `created`.
  RETURN_IF_ERROR(
      writer_->Execute("DELETE FROM runs WHERE serial IN (SELECT serial FROM runs WHERE created < "
                       "? AND +state >= ? AND NOT +baseline ORDER BY created LIMIT ?)",
                       {excess > 0 ? INT64_MAX : oldest, int64_t{v1::RUN_STATE_SUCCEEDED},
                        excess > 0 ? std::min(excess, kBatch) : kBatch}));
  ASSIGN_OR_RETURN(const int64_t removed, writer_->Integer("SELECT changes()"));
  run_count_ -= removed;
  return removed > 0;
}

}  // namespace gpuferry
