#pragma once

#include <mutex>

#include "gpuferry/v1/service.pb.h"
#include "server/daemon/store/database.h"
#include "server/daemon/store/history_mark.h"

namespace gpuferry {

// The history's database as a file on a disk, which can fill up, be damaged or lose its last
// writes.
class HistoryFile {
 public:
  // Creates it if it is missing. One that is damaged, newer or another program's is refused, and
  // left as it is.
  static absl::StatusOr<std::unique_ptr<HistoryFile>> Open(const std::string& path);
  ~HistoryFile();

  // Verifies it, and changes nothing.
  static absl::Status FindDamage(const std::string& path);

  // A file that holds disk space back. Even a deletion has to write SQLite's log first, so a
  // history that had filled its disk could otherwise never make room.
  static std::string ReservePath(const std::string& path) { return path + "-reserve"; }
  static std::string LossPath(const std::string& path) { return path + "-loss"; }
  // Adds to the note of what the history has lost, which it reports until that file is deleted.
  static absl::Status NoteLoss(const std::string& path, const std::string& loss);
  // Those notes, a line each.
  static std::string NotedLoss(const std::string& path);

  // Two connections, each for one thread at a time.
  Database& writer() { return *writer_; }
  Database& reader() { return *reader_; }

  // Whether a write may make the file grow into the reserve, on a full disk. One that adds a run or
  // a result may not.
  enum class Space { kFreeOnly, kWithReserve };
  // These are for the thread that has the writer. `body` runs in a transaction, and again if
  // there was no room.
  absl::Status Write(Space space, const std::function<absl::Status()>& body);
  // The same, for a change that has to outlast a power cut, and whose loss has to be noticed.
  absl::Status WriteAndSync(const std::function<absl::Status()>& body);
  // The caller counts, since SQLite would have to scan.
  void SetRunCount(uint64_t runs) { mark_.MarkInUse(mark_.changes(), runs); }
  // Whether it was opened without its latest changes. The next synced write ends that for later
  // openings, so it has to be the one that acts on the loss.
  bool lacks_changes() const { return lacks_changes_; }
  // Sees whether a loss has been accepted, or the file has been taken away.
  void Refresh();

  // For any thread. It does not touch the disk.
  v1::HistoryStatus status() const;

 private:
  explicit HistoryFile(const std::string& path) : path_(path), mark_(path) {}

  absl::Status CreateIfMissing();
  absl::Status Connect();
  absl::Status NoteMissingChanges();
  void TakeReserve();
  void ReleaseReserve();
  void EmptyLog();
  void SetTrouble(absl::Status& trouble, const absl::Status& now);

  const std::string path_;
  HistoryMark mark_;
  // The size that the reserve should have.
  uint64_t reserve_bytes_ = 0;
  std::unique_ptr<Database> writer_;
  std::unique_ptr<Database> reader_;
  int64_t page_limit_ = 0;
  bool opened_ = false;
  bool lacks_changes_ = false;

  mutable std::mutex mutex_;
  absl::Status damage_;
  absl::Status failed_write_;
  absl::Status loss_;
};

}  // namespace gpuferry
