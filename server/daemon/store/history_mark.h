#pragma once

#include <cstdint>
#include <string>

#include "lib/base/files.h"

namespace gpuferry {

// What the daemon last knew of a history, kept in a small file beside it. That file is overwritten
// in place, so a full disk does not stop it.
class HistoryMark {
 public:
  // A mark that is missing or unreadable knows nothing.
  explicit HistoryMark(std::string history_path);

  static std::string PathFor(const std::string& history_path) { return history_path + "-mark"; }

  // How many synced changes the history has had, and how many runs it held after the last.
  int64_t changes() const { return changes_; }
  uint64_t runs() const { return runs_; }
  // Whether a daemon closed it in good order, and nothing has written to it since.
  bool IsUntouched() const;

  void MarkInUse(int64_t changes, uint64_t runs);
  // Call it once the last connection is closed.
  void MarkClosed();

 private:
  std::string Fingerprint() const;
  void Save();

  std::string history_path_;
  Fd file_;
  int64_t changes_ = 0;
  uint64_t runs_ = 0;
  std::string fingerprint_;
};

}  // namespace gpuferry
