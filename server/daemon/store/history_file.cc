#include "server/daemon/store/history_file.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <filesystem>

#include "lib/base/output_file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "server/daemon/store/rescue.h"
#include "server/daemon/store/schema.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

// Verifying a file of this size takes a few milliseconds.
constexpr uint64_t kAlwaysVerifiedBytes = kMiB;
constexpr uint64_t kFullReserveBytes = 8 * kMiB;
constexpr int64_t kPageBytes = 4096;
constexpr const char* kFreeSpace = "the disk may be full; free some space there";

uint64_t SizeOf(const std::string& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

// Pages past `ulimit -f` would fit in the log, and then never leave it.
int64_t MostPagesInAFile() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return static_cast<int64_t>(std::clamp<rlim_t>(limit.rlim_cur / kPageBytes, 1, INT32_MAX));
}

// The count is kept beside SQLite's own counters, where it needs no change of format.
absl::StatusOr<int64_t> SyncedChanges(Database& database) {
  ASSIGN_OR_RETURN(const int64_t version, database.Integer("PRAGMA user_version"));
  if (version == 0) return 0;
  return database.Integer("SELECT seq FROM sqlite_sequence WHERE name = 'synced changes'");
}

absl::Status Inspect(Database& database, const HistoryMark& mark, bool verify) {
  ASSIGN_OR_RETURN(const int64_t format, FormatOf(database));
  // A migration must not write to a damaged file, or give a damaged record a checksum.
  if (verify || format < kFormat) RETURN_IF_ERROR(Verify(database));
  // SQLite drops a log from its first damaged frame on, without a word.
  ASSIGN_OR_RETURN(const int64_t changes, SyncedChanges(database));
  if (changes < mark.changes() && SizeOf(database.path() + "-wal") > 0)
    return Damaged(database.path(), "its write-ahead log lacks the latest changes");
  return absl::OkStatus();
}

}  // namespace

absl::Status HistoryFile::FindDamage(const std::string& path) {
  // Opening an empty database would delete its log.
  if (SizeOf(path) == 0) return Damaged(path, "it is empty or missing");
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::Open(path));
  return Inspect(*database, HistoryMark(path), /*verify=*/true);
}

absl::StatusOr<std::unique_ptr<HistoryFile>> HistoryFile::Open(const std::string& path) {
  ASSIGN_OR_RETURN(const bool was_under_way, FinishRescue(path));
  if (was_under_way) spdlog::warn("finished a rescue of the history that was interrupted");
  std::unique_ptr<HistoryFile> file(new HistoryFile(path));
  RETURN_IF_ERROR(WithHint(file->CreateIfMissing(), kFreeSpace));
  absl::Status connected = file->Connect();
  if (ReasonOf(connected) == v1::ERROR_REASON_HISTORY_UNUSABLE) {
    file->ReleaseReserve();  // The log's index needs room too.
    connected = file->Connect();
  }
  file->TakeReserve();
  RETURN_IF_ERROR(WithHint(connected, kFreeSpace));
  RETURN_IF_ERROR(file->NoteMissingChanges());
  file->Refresh();
  file->opened_ = true;
  return file;
}

HistoryFile::~HistoryFile() {
  reader_.reset();
  if (opened_ && damage_.ok()) writer_->CheckpointOnClose();
  writer_.reset();
  if (opened_ && damage_.ok()) mark_.MarkClosed();
  // What it lent to the log's index would otherwise go to whatever is filling the disk.
  if (opened_) TakeReserve();
}

// It is made under another name, so that an empty history.db always means a loss.
absl::Status HistoryFile::CreateIfMissing() {
  if (SizeOf(path_) > 0) return absl::OkStatus();
  if (SizeOf(path_ + "-wal") > 0) return Damaged(path_, "only its write-ahead log is left");
  std::error_code error;
  if (const bool emptied = fs::exists(path_, error);
      emptied || mark_.changes() > 0 || mark_.runs() > 0) {
    RETURN_IF_ERROR(NoteLoss(path_, fmt::format("its file was {}, so it started afresh, without "
                                                "its runs and baselines",
                                                emptied ? "empty" : "missing")));
    mark_.MarkInUse(0, 0);
  }
  const std::string draft = path_ + "-new";
  for (const char* suffix : {"", "-wal", "-journal"}) fs::remove(draft + suffix, error);
  {
    ASSIGN_OR_RETURN(const std::unique_ptr<Database> database, Database::Open(draft));
    RETURN_IF_ERROR(database->Transaction([&] { return UpdateTables(*database); }));
  }
  if (rename(draft.c_str(), path_.c_str()) != 0) return SystemError("cannot make " + Quoted(path_));
  return absl::OkStatus();
}

absl::Status HistoryFile::Connect() {
  const bool trusted = SizeOf(path_) > kAlwaysVerifiedBytes && mark_.IsUntouched();
  ASSIGN_OR_RETURN(writer_, Database::Open(path_));
  RETURN_IF_ERROR(Inspect(*writer_, mark_, !trusted));
  // A rescue would find deleted runs on free pages that were not zeroed.
  RETURN_IF_ERROR(
      writer_->ExecuteScript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA "
                             "foreign_keys = ON; PRAGMA secure_delete = ON"));
  ASSIGN_OR_RETURN(const int64_t format, FormatOf(*writer_));
  if (format == 0) RETURN_IF_ERROR(writer_->Transaction([&] { return UpdateTables(*writer_); }));
  ASSIGN_OR_RETURN(reader_, Database::Open(path_));
  for (Database* connection : {writer_.get(), reader_.get()})
    connection->OnDamage([this](const absl::Status& damage) { SetTrouble(damage_, damage); });
  return reader_->ExecuteScript("PRAGMA query_only = ON");
}

absl::Status HistoryFile::NoteMissingChanges() {
  ASSIGN_OR_RETURN(const int64_t changes, SyncedChanges(*writer_));
  lacks_changes_ = changes < mark_.changes();
  const int64_t lacking = mark_.changes() - changes;
  mark_.MarkInUse(std::max(changes, mark_.changes()), mark_.runs());
  if (!lacks_changes_) return absl::OkStatus();
  return NoteLoss(path_,
                  fmt::format("it lacks its last {} (to runs, baselines or health), as after "
                              "a restore from a backup or the loss of its write-ahead log",
                              Counted(lacking, "change")));
}

absl::Status HistoryFile::NoteLoss(const std::string& path, const std::string& loss) {
  return WriteFile(LossPath(path), ReadFile(LossPath(path)).value_or("") + loss + "\n");
}

std::string HistoryFile::NotedLoss(const std::string& path) {
  return Trim(ReadFile(LossPath(path), kMiB).value_or(""));
}

void HistoryFile::Refresh() {
  if (writer_->HasMoved()) {
    SetTrouble(damage_,
               Failure(v1::ERROR_REASON_HISTORY_DAMAGED,
                       fmt::format(
                           "the history {} was deleted or replaced, so new runs are not being kept",
                           Quoted(path_)),
                       "restart the daemon"));
  }
  const std::string note = NotedLoss(path_);
  SetTrouble(loss_,
             note.empty()
                 ? absl::OkStatus()
                 : WithHint(Error(absl::StatusCode::kDataLoss, "the history is incomplete: {}",
                                  fmt::join(Split(note, '\n'), "; then ")),
                            fmt::format("to accept that, delete {}", Quoted(LossPath(path_)))));
}

// Holds 8 MiB, or a quarter of a smaller disk's room; and as much as is left of what it has held.
void HistoryFile::TakeReserve() {
  const uint64_t held = SizeOf(ReservePath(path_));
  reserve_bytes_ = std::clamp(held, reserve_bytes_, kFullReserveBytes);
  if (held >= kFullReserveBytes) return;
  const absl::StatusOr<Fd> file = OpenFile(ReservePath(path_), O_WRONLY | O_CREAT);
  struct statvfs disk {};
  if (!file.ok() || fstatvfs(file->get(), &disk) != 0) return;
  const uint64_t room = held + disk.f_bavail * disk.f_frsize;
  reserve_bytes_ = std::clamp(room / 4, reserve_bytes_, kFullReserveBytes);
  // A quota, or the file system's own records, can leave less than it reports.
  const uint64_t most = std::min(reserve_bytes_, room);
  for (uint64_t less = 0; held + less < most; less = std::max(4 * kKiB, 2 * less)) {
    if (posix_fallocate(file->get(), 0, static_cast<off_t>(most - less)) == 0) return;
  }
}

void HistoryFile::ReleaseReserve() {
  const uint64_t held = SizeOf(ReservePath(path_));
  reserve_bytes_ = std::clamp(held, reserve_bytes_, kFullReserveBytes);
  if (std::error_code error; held > 0) fs::resize_file(ReservePath(path_), 0, error);
}

// The database grows by less than the log shrinks, so the reserve can be taken again afterwards.
void HistoryFile::EmptyLog() {
  ReleaseReserve();
  writer_->ExecuteScript("PRAGMA wal_checkpoint(TRUNCATE)").IgnoreError();
  TakeReserve();
}

absl::Status HistoryFile::Write(Space space, const std::function<absl::Status()>& body) {
  const auto attempt = [&](int64_t most_pages) -> absl::Status {
    if (most_pages != page_limit_)
      RETURN_IF_ERROR(
          writer_->ExecuteScript(fmt::format("PRAGMA max_page_count = {}", most_pages)));
    page_limit_ = most_pages;
    return writer_->Transaction(body);
  };
  absl::Status status = attempt(MostPagesInAFile());
  if (IsOutOfRoom(status)) {
    EmptyLog();
    status = attempt(MostPagesInAFile());
  }
  if (IsOutOfRoom(status)) {
    // The log may borrow the reserve. An ordinary write can then use the pages of deleted runs.
    // Zeroing a deleted run would take as much room there as the run had.
    ReleaseReserve();
    writer_->ExecuteScript("PRAGMA secure_delete = FAST").IgnoreError();
    status =
        WithHint(attempt(space == Space::kWithReserve ? MostPagesInAFile() : 1),
                 "the disk may be full; free some space, or make room with 'gpuferry runs delete' "
                 "or a lower gpuferryd --keep-runs. Nothing stored so far is lost");
    writer_->ExecuteScript("PRAGMA secure_delete = ON").IgnoreError();
    EmptyLog();
  }
  if (status.ok() ? space == Space::kFreeOnly
                  : ReasonOf(status) == v1::ERROR_REASON_HISTORY_UNUSABLE)
    SetTrouble(failed_write_, status);
  return status;
}

absl::Status HistoryFile::WriteAndSync(const std::function<absl::Status()>& body) {
  const int64_t changes = mark_.changes() + 1;
  RETURN_IF_ERROR(writer_->ExecuteScript("PRAGMA synchronous = FULL"));
  const absl::Status status = Write(Space::kWithReserve, [&]() -> absl::Status {
    RETURN_IF_ERROR(body());
    RETURN_IF_ERROR(writer_->Execute("DELETE FROM sqlite_sequence WHERE name = 'synced changes'"));
    return writer_->Execute("INSERT INTO sqlite_sequence VALUES ('synced changes', ?)", {changes});
  });
  writer_->ExecuteScript("PRAGMA synchronous = NORMAL").IgnoreError();
  RETURN_IF_ERROR(status);
  mark_.MarkInUse(changes, mark_.runs());
  TakeReserve();
  return absl::OkStatus();
}

void HistoryFile::SetTrouble(absl::Status& trouble, const absl::Status& now) {
  std::unique_lock lock(mutex_);
  const bool is_news = std::exchange(trouble, now).ok() && !now.ok();
  lock.unlock();
  if (is_news) spdlog::warn("{}; {}", Printable(MessageOf(now)), Printable(HintOf(now)));
}

v1::HistoryStatus HistoryFile::status() const {
  v1::HistoryStatus status;
  status.set_state(v1::HISTORY_STATE_OK);
  const std::lock_guard guard(mutex_);
  for (const auto& [state, trouble] : {std::pair(v1::HISTORY_STATE_INCOMPLETE, &loss_),
                                       {v1::HISTORY_STATE_UNWRITABLE, &failed_write_},
                                       {v1::HISTORY_STATE_DAMAGED, &damage_}}) {
    if (trouble->ok()) continue;
    status.set_state(state);
    status.set_message(CleanUtf8(MessageOf(*trouble)));
    status.set_hint(CleanUtf8(HintOf(*trouble)));
  }
  return status;
}

}  // namespace gpuferry
