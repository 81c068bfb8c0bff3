#include "lib/base/file_lock.h"

#include <fcntl.h>

#include <cerrno>

namespace gpuferry {
namespace {

short TypeOf(FileLock::Mode mode) { return mode == FileLock::Mode::kShared ? F_RDLCK : F_WRLCK; }

struct flock WholeFile(short type) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  return range;
}

}  // namespace

absl::StatusOr<FileLock> FileLock::Open(const std::string& path) {
  ASSIGN_OR_RETURN(Fd fd, OpenFile(path, O_RDWR | O_CREAT));
  return FileLock(std::move(fd));
}

bool FileLock::TryLock(Mode mode) { return Change(F_SETLK, TypeOf(mode)); }

void FileLock::Lock(Mode mode) {
  while (!Change(F_SETLKW, TypeOf(mode)) && (errno == EINTR || errno == EDEADLK)) {
  }
}

void FileLock::Unlock() { Change(F_SETLK, F_UNLCK); }

std::optional<FileLock::Holder> FileLock::OtherHolder() const {
  struct flock range = WholeFile(F_WRLCK);
  if (fcntl(fd_.get(), F_GETLK, &range) != 0 || range.l_type == F_UNLCK) return std::nullopt;
  return Holder{range.l_type == F_RDLCK ? Mode::kShared : Mode::kExclusive, range.l_pid};
}

bool FileLock::Change(int command, short type) {
  struct flock range = WholeFile(type);
  return fcntl(fd_.get(), command, &range) == 0;
}

}  // namespace gpuferry
