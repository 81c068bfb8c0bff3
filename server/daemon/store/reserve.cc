#include "server/daemon/store/reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>

#include "lib/base/files.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

constexpr uint64_t kFullBytes = 8 * kMiB;

}  // namespace

uint64_t Reserve::HeldBytes() {
  struct stat about {};
  const uint64_t held = stat(path_.c_str(), &about) == 0 ? about.st_size : 0;
  wanted_bytes_ = std::clamp(held, wanted_bytes_, kFullBytes);
  return held;
}

void Reserve::Take() {
  const uint64_t held = HeldBytes();
  if (held >= kFullBytes) return;
  const absl::StatusOr<Fd> file = OpenFile(path_, O_WRONLY | O_CREAT);
  struct statvfs disk {};
  if (!file.ok() || fstatvfs(file->get(), &disk) != 0) return;
  const uint64_t room = held + disk.f_bavail * disk.f_frsize;
  wanted_bytes_ = std::clamp(room / 4, wanted_bytes_, kFullBytes);
  // A quota, or the file system's own records, can leave less than it reports.
  const uint64_t most = std::min(wanted_bytes_, room);
  for (uint64_t less = 0; held + less < most; less = std::max(4 * kKiB, 2 * less)) {
    if (posix_fallocate(file->get(), 0, static_cast<off_t>(most - less)) == 0) return;
  }
}

void Reserve::Release() {
  if (HeldBytes() > 0) std::ignore = truncate(path_.c_str(), 0);
}

}  // namespace gpuferry
