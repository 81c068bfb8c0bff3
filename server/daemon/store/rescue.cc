#include "server/daemon/store/rescue.h"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <filesystem>

#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/model/run.h"
#include "server/daemon/store/raw_rows.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

// What could be read, in a temporary database, since it need not fit in memory.
constexpr const char* kFoundTables = R"sql(
  CREATE TABLE events (run, sequence, body, PRIMARY KEY (run, sequence));
  CREATE TABLE runs (run PRIMARY KEY, request_id, baseline, last_sequence, summary);
  CREATE TABLE checks (run, serial, standard, body, PRIMARY KEY (run, serial));
  CREATE TABLE health (simulated, body);
)sql";

// The record that ends a row of that many columns. The file's format may be unreadable too.
template <typename Message>
std::optional<std::string> RecordIn(const RawRow& row, size_t columns, bool has_rowid) {
  if (row.columns.size() != columns || row.rowid.has_value() != has_rowid) return std::nullopt;
  const Blob* record = std::get_if<Blob>(&row.columns.back());
  return record == nullptr ? std::nullopt : UpgradedRecord<Message>(record->bytes);
}

// The columns are those of schema.cc.
absl::Status Keep(const RawRow& row, Database& found) {
  const SqlValues& c = row.columns;
  if (const auto event = RecordIn<v1::Event>(row, 3, false))
    return found.Execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?)",
                         {c[0], c[1], Blob{*event}});
  const int64_t rowid = row.rowid.value_or(0);
  if (const auto summary = RecordIn<v1::Run>(row, 12, true)) {
    return found.Execute("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, ?, ?)",
                         {rowid, c[2], c[8], c[9], Blob{*summary}});
  }
  if (const auto check = RecordIn<v1::CheckRecord>(row, 6, true)) {
    return found.Execute("INSERT OR IGNORE INTO checks VALUES (?, ?, ?, ?)",
                         {c[1], rowid, c[3], Blob{*check}});
  }
  if (const Blob* record = c.size() == 2 ? std::get_if<Blob>(&c[1]) : nullptr;
      record != nullptr && MatchesChecksum(record->bytes))
    return found.Execute("INSERT INTO health VALUES (?, ?)", c);
  return absl::OkStatus();
}

struct FoundRun {
  RescuedRun run;
  // From its row of the runs table, if that could be read.
  std::optional<v1::Run> summary;

  std::string id() const {
    if (summary) return summary->id();
    return run.events.empty() ? run.checks.at(0).record.run_id() : run.events[0].run_id();
  }

  bool IsWhole() const {
    const std::vector<v1::Event>& events = run.events;
    return !events.empty() && events[0].has_queued() && events.back().sequence() == events.size() &&
           (events.back().has_ended() || (summary && summary->last_sequence() == events.size()));
  }
};

absl::StatusOr<FoundRun> Gather(Database& found, int64_t serial) {
  FoundRun result;
  RescuedRun& run = result.run;
  RETURN_IF_ERROR(
      found.Execute("SELECT request_id, baseline, last_sequence, summary FROM runs WHERE run = ?",
                    {serial}, [&](const Row& row) -> absl::Status {
                      run.request_id = row.Bytes(0);
                      run.baseline = row.Integer(1) != 0;
                      ASSIGN_OR_RETURN(v1::Run summary, row.Parse<v1::Run>(3));
                      summary.set_last_sequence(row.Integer(2));
                      result.summary = std::move(summary);
                      return absl::OkStatus();
                    }));
  ASSIGN_OR_RETURN(run.events,
                   found.Records<v1::Event>(
                       "SELECT body FROM events WHERE run = ? ORDER BY sequence", {serial}));
  RETURN_IF_ERROR(found.Execute("SELECT standard, body FROM checks WHERE run = ? ORDER BY serial",
                                {serial}, [&](const Row& row) -> absl::Status {
                                  ASSIGN_OR_RETURN(v1::CheckRecord record,
                                                   row.Parse<v1::CheckRecord>(1));
                                  run.checks.push_back({std::move(record), row.Integer(0) != 0});
                                  return absl::OkStatus();
                                }));
  return result;
}

// The events that a summary was made from, as far as it shows them.
std::vector<v1::Event> OpeningEventsOf(const v1::Run& summary) {
  std::vector<v1::Event> events(summary.has_environment() ? 2 : 1);
  events[0].set_run_id(summary.id());
  events[0].set_simulated(summary.simulated());
  *events[0].mutable_time() = summary.create_time();
  *events[0].mutable_queued()->mutable_spec() = summary.spec();
  events[0].mutable_queued()->set_scheduled(summary.scheduled());
  if (!summary.has_environment()) return events;
  *events[1].mutable_time() = summary.start_time();
  *events[1].mutable_started()->mutable_environment() = summary.environment();
  return events;
}

// Makes a failed run of what is left, since a result that is missing must not look like a good one.
// False if not even its spec is left.
bool EndAsFailed(FoundRun& found) {
  std::vector<v1::Event>& events = found.run.events;
  v1::Event last = events.empty() ? v1::Event() : events.back();
  if (found.summary) {
    *last.mutable_time() =
        found.summary->has_end_time() ? found.summary->end_time() : found.summary->create_time();
    std::erase_if(events, [](const v1::Event& e) { return e.has_queued() || e.has_started(); });
    const std::vector<v1::Event> opening = OpeningEventsOf(*found.summary);
    events.insert(events.begin(), opening.begin(), opening.end());
  }
  if (events.empty() || !events[0].has_queued()) return false;
  std::erase_if(events, [](const v1::Event& event) { return event.has_ended(); });
  last.clear_progress();
  *last.mutable_ended() =
      EndedBy(v1::RUN_STATE_FAILED, Failure(v1::ERROR_REASON_HISTORY_DAMAGED,
                                            "part of this run was lost to damage to the history"));
  events.push_back(last);
  return true;
}

struct Tally {
  size_t whole = 0;
  std::vector<std::string> partial;
  std::vector<std::string> lost;
  // Runs of which it is not known whether they were baselines.
  size_t unmarked = 0;
  // How many more the history held when a daemon last marked it, if one did.
  std::optional<uint64_t> unfound;
  // Damage there can undo a change and leave no trace.
  bool had_log = false;

  bool IsComplete() const {
    return partial.empty() && lost.empty() && unmarked == 0 && unfound == 0U && !had_log;
  }
};

absl::StatusOr<Tally> CopyReadableRuns(const std::string& from, const std::string& to) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> found, Database::Open(to + "-found"));
  RETURN_IF_ERROR(found->ExecuteScript(fmt::format("PRAGMA synchronous = OFF; {}", kFoundTables)));
  RETURN_IF_ERROR(found->Transaction([&] {
    return VisitRawRows(OpenFile(from, O_RDONLY).value_or(Fd()),
                        OpenFile(from + "-wal", O_RDONLY).value_or(Fd()),
                        [&](const RawRow& row) { return Keep(row, *found); });
  }));

  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(to));
  Tally tally;
  ASSIGN_OR_RETURN(
      const std::vector<int64_t> serials,
      found->Integers("SELECT run FROM (SELECT run FROM events UNION SELECT run FROM runs UNION "
                      "SELECT run FROM checks) WHERE typeof(run) = 'integer' ORDER BY run"));
  for (const int64_t serial : serials) {
    ASSIGN_OR_RETURN(FoundRun each, Gather(*found, serial));
    const std::string id = each.id();
    each.run.whole = each.IsWhole();
    // A damaged key can split one run in two.
    if (store->Summary(id).ok() || (!each.run.whole && !EndAsFailed(each))) {
      tally.lost.push_back(id);
      continue;
    }
    if (!each.summary) ++tally.unmarked;
    if (each.run.whole) ++tally.whole;
    if (!each.run.whole) tally.partial.push_back(id);
    RETURN_IF_ERROR(store->Restore(std::move(each.run)));
  }
  for (const bool simulated : {false, true}) {
    ASSIGN_OR_RETURN(const health::Records records,
                     found->Records<health::GpuRecord>(
                         "SELECT body FROM health WHERE simulated = ?", {simulated}));
    RETURN_IF_ERROR(store->RestoreHealth(simulated, records));
  }
  if (const uint64_t held = HistoryMark(from).runs(); held > 0)
    tally.unfound =
        held - std::min<uint64_t>(held, tally.whole + tally.partial.size() + tally.lost.size());
  std::error_code missing;
  tally.had_log = fs::file_size(from + "-wal", missing) > 0 && !missing;
  return tally;
}

std::string LossInWords(const Tally& tally) {
  std::string text = fmt::format("a rescue kept {} whole and {} in part",
                                 Counted(tally.whole, "run"), tally.partial.size());
  if (const uint64_t lost = tally.lost.size() + tally.unfound.value_or(0); lost > 0)
    text += fmt::format(", and lost {}", lost);
  if (tally.unmarked > 0) {
    text += fmt::format(", and could not read whether {} of them {}", tally.unmarked,
                        tally.unmarked == 1 ? "was a baseline" : "were baselines");
  }
  return text;
}

std::string Report(const Tally& tally, const std::string& kept_in) {
  std::string text = fmt::format("The history was damaged, and {}.\n", LossInWords(tally));
  if (!tally.partial.empty())
    text += fmt::format("In part, and now marked as failed: {}\n", fmt::join(tally.partial, " "));
  if (!tally.lost.empty()) text += fmt::format("Lost: {}\n", fmt::join(tally.lost, " "));
  if (tally.unmarked > 0)
    text += "If 'gpuferry runs list' lacks a baseline, mark it again with 'runs baseline'.\n";
  if (tally.IsComplete()) text += "Nothing was lost.\n";
  if (!tally.unfound) text += "A run of which nothing could be read is not counted.\n";
  return PrintableLines(text + fmt::format("The damaged files are in {}.\n", Quoted(kept_in)));
}

// Fills `scratch` with the new files under the old ones' names, and one subfolder, which is to take
// the old files and be moved beside them. Returns the report.
absl::StatusOr<std::string> Prepare(const std::string& path, const fs::path& scratch) {
  const fs::path place(path);
  const std::string draft = scratch / place.filename();
  ASSIGN_OR_RETURN(const Tally tally, CopyReadableRuns(path, draft));
  fs::path kept_in;
  std::error_code error;
  for (int number = 1; kept_in.empty() || fs::exists(kept_in, error); ++number)
    kept_in = place.parent_path() / fmt::format("damaged-{}", number);
  RETURN_IF_ERROR(MakePrivateFolder(scratch / kept_in.filename()));
  std::string report = Report(tally, kept_in);
  RETURN_IF_ERROR(WriteFile(scratch / kept_in.filename() / "report.txt", report));
  if (const std::string earlier = HistoryFile::NotedLoss(path); !earlier.empty())
    RETURN_IF_ERROR(HistoryFile::NoteLoss(draft, earlier));
  if (!tally.IsComplete()) RETURN_IF_ERROR(HistoryFile::NoteLoss(draft, LossInWords(tally)));
  return report;
}

// Once the scratch folder has this name, the swap will happen.
fs::path CommittedFolder(const std::string& path) { return path + "-rescued"; }

absl::Status Move(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) == 0 || errno == ENOENT) return absl::OkStatus();
  return SystemError("cannot move " + Quoted(from));
}

absl::Status MoveHistory(const std::string& from, const std::string& to) {
  for (const char* suffix : {"-wal", "-shm", ""}) RETURN_IF_ERROR(Move(from + suffix, to + suffix));
  RETURN_IF_ERROR(Move(HistoryMark::PathFor(from), HistoryMark::PathFor(to)));
  return Move(HistoryFile::LossPath(from), HistoryFile::LossPath(to));
}

}  // namespace

absl::StatusOr<bool> FinishRescue(const std::string& path) {
  const fs::path folder = CommittedFolder(path);
  const fs::path place(path);
  std::error_code error;
  if (!fs::exists(folder, error)) return false;
  // For as long as the subfolder is there, the files at `path` are the damaged ones.
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (!entry.is_directory(error)) continue;
    RETURN_IF_ERROR(MoveHistory(path, entry.path() / place.filename()));
    RETURN_IF_ERROR(Move(entry.path(), place.parent_path() / entry.path().filename()));
    break;
  }
  if (error)
    return Error(absl::StatusCode::kUnavailable, "cannot read {}", Quoted(folder.string()));
  RETURN_IF_ERROR(MoveHistory(folder / place.filename(), path));
  fs::remove_all(folder, error);
  return true;
}

absl::StatusOr<std::string> RescueHistory(const std::string& path) {
  ASSIGN_OR_RETURN(const bool was_under_way, FinishRescue(path));
  if (was_under_way) return "An earlier rescue was interrupted, and has now been finished.\n";
  std::error_code error;
  if (!fs::exists(path, error) && !fs::exists(path + "-wal", error))
    return BadInput("there is no history at {}", Quoted(path));
  fs::resize_file(HistoryFile::ReservePath(path), 0, error);
  absl::Status damage = HistoryFile::FindDamage(path);
  if (damage.ok()) return "The history is whole, so it was left as it is.\n";
  if (ReasonOf(damage) != v1::ERROR_REASON_HISTORY_DAMAGED) return damage;

  const std::string scratch = path + "-rescue";
  fs::remove_all(scratch, error);
  RETURN_IF_ERROR(MakePrivateFolder(scratch));
  absl::StatusOr<std::string> report = Prepare(path, scratch);
  absl::Status committed = report.ok() ? Move(scratch, CommittedFolder(path)) : report.status();
  if (committed.ok()) {
    RETURN_IF_ERROR(FinishRescue(path).status());
    return report;
  }
  fs::remove_all(scratch, error);
  if (!IsOutOfRoom(committed)) return committed;
  return Failure(v1::ERROR_REASON_HISTORY_UNUSABLE, "there is no room for the rescued history",
                 "free twice the history's size on its disk; the history is as it was");
}

}  // namespace gpuferry
