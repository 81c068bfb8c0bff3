// Preloaded, it kills the process at its Nth write, truncation or sync of a file, in the calls that
// SQLite uses. N is $KILL_AT_WRITE. That write is done by half.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace {

bool IsDue() {
  static std::atomic<long> count = 0;
  const char* due = std::getenv("KILL_AT_WRITE");
  return due != nullptr && ++count == std::strtol(due, nullptr, 10);
}

int CallOrDie(long call, int file, off64_t bytes = 0) {
  return IsDue() ? raise(SIGKILL) : static_cast<int>(syscall(call, file, bytes));
}

}  // namespace

// NOLINTBEGIN(readability-*): the C library chose these names.
extern "C" ssize_t pwrite64(int file, const void* data, size_t bytes, off64_t offset) {
  if (!IsDue()) return syscall(SYS_pwrite64, file, data, bytes, offset);
  syscall(SYS_pwrite64, file, data, bytes / 2, offset);
  return raise(SIGKILL);
}

extern "C" ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  return pwrite64(file, data, bytes, offset);
}

extern "C" int ftruncate64(int file, off64_t bytes) noexcept {
  return CallOrDie(SYS_ftruncate, file, bytes);
}

extern "C" int fsync(int file) { return CallOrDie(SYS_fsync, file); }
extern "C" int fdatasync(int file) { return CallOrDie(SYS_fdatasync, file); }
// NOLINTEND(readability-*)
