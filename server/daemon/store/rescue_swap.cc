#include <filesystem>

#include "lib/base/text.h"
#include "server/daemon/store/history_file.h"
#include "server/daemon/store/history_mark.h"
#include "server/daemon/store/rescue.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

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

absl::Status CommitRescue(const std::string& path, const std::string& folder) {
  return Move(folder, CommittedFolder(path));
}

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

}  // namespace gpuferry
