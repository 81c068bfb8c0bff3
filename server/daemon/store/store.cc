// The events table. The tables that are derived from it are in summaries.cc and checks.cc.
#include "server/daemon/store/store.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/errors.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "server/daemon/store/schema.h"

namespace gpuferry {
namespace {

using enum HistoryFile::Space;

constexpr size_t kEventPageBytes = 2 * kMiB;

SqlValue TextOrNull(const std::string& text) {
  return text.empty() ? SqlValue(nullptr) : SqlValue(text);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  std::unique_ptr<Store> store(new Store());
  ASSIGN_OR_RETURN(store->file_, HistoryFile::Open(path));
  store->writer_ = &store->file_->writer();
  store->reader_ = &store->file_->reader();
  ASSIGN_OR_RETURN(store->run_count_, store->writer_->Integer("SELECT count(*) FROM runs"));
  store->file_->SetRunCount(store->run_count_);
  ASSIGN_OR_RETURN(const int64_t format, FormatOf(*store->writer_));
  const absl::Status migrated = format < kFormat ? store->Migrate() : absl::OkStatus();
  if (IsOutOfRoom(migrated)) {
    return Failure(v1::ERROR_REASON_HISTORY_UNUSABLE,
                   fmt::format("there is no room to upgrade the history {}", Quoted(path)),
                   "free some space on its disk, and start again; nothing is lost");
  }
  RETURN_IF_ERROR(migrated);
  RETURN_IF_ERROR(store->LoadHealth());
  if (store->file_->lacks_changes()) {
    RETURN_IF_ERROR(store->file_->WriteAndSync([&] { return store->NoteLostEvidence(); }));
    RETURN_IF_ERROR(store->LoadHealth());
  }
  RETURN_IF_ERROR(store->OpenUnfitCopies(path));
  return store;
}

absl::StatusOr<Store::RunRow> Store::Find(Database& database, const std::string& id) {
  const auto read = [](const Row& row) {
    return RunRow{row.Integer(0), static_cast<v1::RunState>(row.Integer(1)), row.Integer(2),
                  row.Integer(3) != 0};
  };
  ASSIGN_OR_RETURN(
      const std::vector<RunRow> found,
      database.Select<RunRow>(
          "SELECT serial, state, last_sequence, simulated FROM runs WHERE id = ?", {id}, read));
  if (found.empty())
    return Failure(v1::ERROR_REASON_RUN_NOT_FOUND, fmt::format("there is no run {}", Quoted(id)),
                   "'gpuferry runs list' shows the ids");
  return found.front();
}

absl::Status Store::Create(v1::Event queued, const std::string& request_id) {
  *queued.mutable_time() = TimestampNow();
  const std::lock_guard guard(write_mutex_);
  RETURN_IF_ERROR(file_->Write(kFreeOnly, [&] { return InsertRun(queued, request_id); }));
  ++run_count_;
  return absl::OkStatus();
}

absl::Status Store::InsertRun(v1::Event& queued, const std::string& request_id) {
  queued.set_sequence(1);
  v1::Run run;
  ApplyEvent(queued, run);
  RETURN_IF_ERROR(writer_->Execute(
      "INSERT INTO runs (id, request_id, created, simulated, experiment, recipe, state, "
      "last_sequence, summary) VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?)",
      {run.id(), TextOrNull(request_id), Microseconds(queued.time()), run.simulated(),
       ExperimentOf(run.spec()), TextOrNull(run.spec().recipe()), run.state(),
       Blob{ToRecord(run)}}));
  ASSIGN_OR_RETURN(const int64_t serial, writer_->Integer("SELECT last_insert_rowid()"));
  for (const auto& [key, value] : run.spec().labels())
    RETURN_IF_ERROR(writer_->Execute("INSERT INTO labels VALUES (?, ?, ?)", {serial, key, value}));
  return writer_->Execute("INSERT INTO events VALUES (?, 1, ?)", {serial, Blob{ToRecord(queued)}});
}

absl::Status Store::Append(const std::string& id, v1::Event event) {
  const std::lock_guard guard(write_mutex_);
  *event.mutable_time() = TimestampNow();
  // Every commit survives a crash of the process. Only evidence is also synced.
  if (!event.has_ended() && event.measurement().status() != v1::MEASUREMENT_STATUS_FAILED)
    return file_->Write(kFreeOnly, [&] { return InsertEvent(id, event).status(); });
  ASSIGN_OR_RETURN(const RunRow row, Find(*writer_, id));
  health::Records records;
  RETURN_IF_ERROR(file_->WriteAndSync([&] { return AppendEvidence(id, row, event, records); }));
  Publish(row.simulated, std::move(records));
  file_->SetRunCount(run_count_);
  return absl::OkStatus();
}

absl::Status Store::AppendEvidence(const std::string& id, const RunRow& row, v1::Event event,
                                   health::Records& records) {
  ASSIGN_OR_RETURN(v1::Run run, ReadRun(row.serial));
  ApplyEvent(event, run);
  records = *Health(row.simulated);
  health::ApplyRun(run, event.time(), records);
  RETURN_IF_ERROR(WriteHealth(row.simulated, records));
  if (!event.has_ended()) return InsertEvent(id, event).status();
  for (const v1::GpuHealth& gpu : health::UnfitGpus(records))
    *event.mutable_ended()->add_unfit_gpus() = gpu;
  RETURN_IF_ERROR(InsertEvent(id, event).status());
  return UpdateDerivedTables(row.serial, run);
}

absl::StatusOr<v1::Run> Store::ReadRun(int64_t serial) {
  v1::Run run;
  RETURN_IF_ERROR(writer_->Execute("SELECT body FROM events WHERE run = ? ORDER BY sequence",
                                   {serial}, [&](const Row& row) -> absl::Status {
                                     ASSIGN_OR_RETURN(const auto event, row.Parse<v1::Event>(0));
                                     ApplyEvent(event, run);
                                     return absl::OkStatus();
                                   }));
  return run;
}

absl::Status Store::Restore(RescuedRun run) {
  const std::string id = run.events.at(0).run_id();
  const std::lock_guard guard(write_mutex_);
  RETURN_IF_ERROR(file_->Write(kFreeOnly, [&]() -> absl::Status {
    RETURN_IF_ERROR(InsertRun(run.events[0], run.request_id));
    for (size_t i = 1; i < run.events.size(); ++i)
      RETURN_IF_ERROR(InsertEvent(id, run.events[i]).status());
    ASSIGN_OR_RETURN(const RunRow row, Find(*writer_, id));
    RETURN_IF_ERROR(writer_->Execute("UPDATE runs SET baseline = ? WHERE serial = ?",
                                     {run.baseline, row.serial}));
    if (!HasEnded(row.state)) return absl::OkStatus();
    // 0.2.0 gave a check with a user's floors a second record, which its events do not give now.
    const bool standard = run.events[0].queued().spec().check().standard();
    if (run.whole && (standard || run.checks.empty())) {
      ASSIGN_OR_RETURN(const v1::Run whole, ReadRun(row.serial));
      return UpdateDerivedTables(row.serial, whole);
    }
    for (const RescuedRun::Check& check : run.checks)
      RETURN_IF_ERROR(InsertCheck(row.serial, check.record, check.standard));
    return absl::OkStatus();
  }));
  ++run_count_;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Store::InsertEvent(const std::string& id, v1::Event& event) {
  ASSIGN_OR_RETURN(const RunRow run, Find(*writer_, id));
  if (HasEnded(run.state))
    return Error(absl::StatusCode::kFailedPrecondition, "run {} has ended", id);
  const int64_t sequence = run.last_sequence + 1;
  event.set_run_id(id);
  event.set_sequence(sequence);
  event.set_simulated(run.simulated);
  RETURN_IF_ERROR(writer_->Execute("INSERT INTO events VALUES (?, ?, ?)",
                                   {run.serial, sequence, Blob{ToRecord(event)}}));
  RETURN_IF_ERROR(writer_->Execute(
      "UPDATE runs SET last_sequence = ?, measurements = measurements + ? WHERE serial = ?",
      {sequence, event.has_measurement(), run.serial}));
  if (event.has_measurement() || event.has_finding()) return run.serial;
  ASSIGN_OR_RETURN(
      std::vector<v1::Run> stored,
      writer_->Records<v1::Run>("SELECT summary FROM runs WHERE serial = ?", {run.serial}));
  v1::Run& summary = stored.at(0);
  ApplyEvent(event, summary);
  RETURN_IF_ERROR(writer_->Execute("UPDATE runs SET state = ?, summary = ? WHERE serial = ?",
                                   {summary.state(), Blob{ToRecord(summary)}, run.serial}));
  return run.serial;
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
  RETURN_IF_ERROR(reader_->Execute(
      "SELECT body FROM events WHERE run = ? AND sequence > ? AND sequence <= ? ORDER BY sequence",
      {run.serial, first, std::min(run.last_sequence, first + most)},
      [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(page.events.emplace_back(), row.Parse<v1::Event>(0));
        if (page.events.back().sequence() != after_sequence + page.events.size())
          return Damaged(reader_->path(), "run " + id + " lacks an event");
        bytes += page.events.back().ByteSizeLong();
        return bytes < kEventPageBytes ? absl::OkStatus() : absl::CancelledError();
      }));
  page.more = first + static_cast<int64_t>(page.events.size()) < run.last_sequence;
  if (page.more && page.events.empty())
    return Failure(v1::ERROR_REASON_RUN_NOT_FOUND, fmt::format("run {} was deleted", id));
  return page;
}

absl::StatusOr<std::optional<std::string>> Store::FindRequest(const std::string& request_id) {
  const std::lock_guard guard(read_mutex_);
  ASSIGN_OR_RETURN(const auto ids, reader_->Select<std::string>(
                                       "SELECT id FROM runs WHERE request_id = ?", {request_id},
                                       [](const Row& row) { return row.Bytes(0); }));
  return ids.empty() ? std::nullopt : std::optional(ids.front());
}

absl::Status Store::SetBaseline(const std::string& id, bool baseline, const std::string& user) {
  const std::lock_guard guard(write_mutex_);
  ASSIGN_OR_RETURN(const RunRow run, Find(*writer_, id));
  if (baseline && run.state != v1::RUN_STATE_SUCCEEDED)
    return BadInput("run {} is {}, and only one that succeeded can be a baseline", id,
                    NameOf(run.state));
  health::Records records = *Health(run.simulated);
  RETURN_IF_ERROR(file_->WriteAndSync([&]() -> absl::Status {
    if (baseline) {
      RETURN_IF_ERROR(CheckIsEvidence(id, run.serial));
      RETURN_IF_ERROR(
          writer_->Execute("UPDATE runs SET baseline = 0 WHERE baseline AND (experiment, "
                           "simulated) = (SELECT experiment, simulated FROM runs WHERE serial = ?)",
                           {run.serial}));
      ASSIGN_OR_RETURN(const v1::Run whole, ReadRun(run.serial));
      if (whole.spec().has_check()) RETURN_IF_ERROR(AcceptMissingGpus(whole, user, records));
    }
    return writer_->Execute("UPDATE runs SET baseline = ? WHERE serial = ?",
                            {baseline, run.serial});
  }));
  Publish(run.simulated, std::move(records));
  return absl::OkStatus();
}

}  // namespace gpuferry
