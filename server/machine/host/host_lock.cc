#include "server/machine/host/host_lock.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>

#include "lib/model/errors.h"

// Linux has had these since 3.15, but the headers of the oldest glibc that we build for lack them.
#ifndef F_OFD_SETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

namespace gpuferry {
namespace {

// Byte-range locks: byte 0 is the run lock, and each GPU then has a byte for each context.
constexpr off_t kSlots = 32;

struct flock Byte(off_t offset, short type) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = 1;
  return range;
}

bool SetLock(int fd, off_t offset, short type) {
  struct flock range = Byte(offset, type);
  return fcntl(fd, F_OFD_SETLK, &range) == 0;
}

// The file's content is each GPU's last activity, in nanoseconds since 1970.
off_t ActivityOffset(uint32_t gpu) { return static_cast<off_t>(gpu * sizeof(int64_t)); }

}  // namespace

absl::StatusOr<HostLock> HostLock::Open(const std::string& folder) {
  const std::string path = folder + "/gpuferry.lock";
  // In a sticky folder, O_CREAT alone is refused on another user's file.
  absl::StatusOr<Fd> fd = OpenFile(path, O_RDWR | O_CREAT | O_EXCL);
  if (fd.ok()) {
    fchmod(fd->get(), 0666);
  } else if (absl::IsAlreadyExists(fd.status())) {
    fd = OpenFile(path, O_RDWR | O_NOFOLLOW);
  }
  if (!fd.ok())
    return WithHint(WithReason(fd.status(), v1::ERROR_REASON_INTERNAL),
                    "set GPUFERRY_LOCK_DIR to a folder that every gpuferry on this host can write");
  return HostLock(*std::move(fd));
}

absl::StatusOr<HostLock> HostLock::Private() {
  // The oldest glibc that we build for has no wrapper for this call.
  constexpr unsigned kCloseOnExec = 1;
  Fd fd(static_cast<int>(syscall(SYS_memfd_create, "gpuferry.lock", kCloseOnExec)));
  if (!fd.valid()) return Failure(v1::ERROR_REASON_INTERNAL, "cannot make a lock file in memory");
  return HostLock(std::move(fd));
}

bool HostLock::TryLockForRun() { return SetLock(fd_.get(), 0, F_WRLCK); }

void HostLock::UnlockAfterRun() { SetLock(fd_.get(), 0, F_UNLCK); }

void HostLock::RegisterContext(uint32_t gpu) {
  for (off_t slot = 0; slot < kSlots && !SetLock(fd_.get(), 1 + gpu * kSlots + slot, F_WRLCK);
       ++slot) {
  }
}

void HostLock::UnregisterContext(uint32_t gpu) {
  for (off_t slot = 0; slot < kSlots; ++slot) SetLock(fd_.get(), 1 + gpu * kSlots + slot, F_UNLCK);
}

uint32_t HostLock::OtherContexts(uint32_t gpu) const {
  uint32_t count = 0;
  for (off_t slot = 0; slot < kSlots; ++slot) {
    struct flock range = Byte(1 + gpu * kSlots + slot, F_WRLCK);
    if (fcntl(fd_.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK) ++count;
  }
  return count;
}

void HostLock::RecordActivity(uint32_t gpu) {
  const int64_t now = absl::GetCurrentTimeNanos();
  // If this fails, the GPU only looks busy for as long as the lag lasts.
  [[maybe_unused]] const ssize_t written = pwrite(fd_.get(), &now, sizeof now, ActivityOffset(gpu));
}

double HostLock::SecondsSinceActivity(uint32_t gpu) const {
  int64_t last = 0;
  if (pread(fd_.get(), &last, sizeof last, ActivityOffset(gpu)) <= 0) return INFINITY;
  // After the clock was set back, the last activity lies in the future.
  return std::abs(absl::ToDoubleSeconds(absl::Now() - absl::FromUnixNanos(last)));
}

}  // namespace gpuferry
