#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "lib/base/files.h"

namespace gpuferry {

// A POSIX lock on a whole file. It belongs to the process, and ends with it however it ends.
class FileLock {
 public:
  enum class Mode { kShared, kExclusive };
  struct Holder {
    Mode mode;
    pid_t pid;
  };

  // Opens or creates the file, without locking it.
  static absl::StatusOr<FileLock> Open(const std::string& path);

  bool TryLock(Mode mode);
  void Lock(Mode mode);
  void Unlock();

  // Another process that holds the lock, if there is one.
  std::optional<Holder> OtherHolder() const;

 private:
  explicit FileLock(Fd fd) : fd_(std::move(fd)) {}
  bool Change(int command, short type);

  Fd fd_;
};

}  // namespace gpuferry
