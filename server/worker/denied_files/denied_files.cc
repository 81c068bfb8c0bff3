// The worker's own open and open64, which take the place of libc's in every library that it loads.
#include "server/worker/denied_files/denied_files.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

namespace gpuferry {
namespace {

// It is never freed, since files are opened before main and after it.
const std::vector<std::string>* denied = nullptr;

}  // namespace

void DenyFiles(std::vector<std::string> paths) {
  denied = new std::vector<std::string>(std::move(paths));
}

// On x86-64, a variadic caller passes `mode` as this expects, and Linux ignores it when it is
// absent.
extern "C" {
[[gnu::visibility("default")]] int Open(const char* path, int flags, mode_t mode) __asm__("open");
[[gnu::visibility("default"), gnu::alias("open")]] int Open64(const char* path, int flags,
                                                              mode_t mode) __asm__("open64");

int Open(const char* path, int flags, mode_t mode) {
  if (denied == nullptr || std::ranges::find(*denied, path) == denied->end())
    return openat(AT_FDCWD, path, flags, mode);
  errno = EPERM;
  return -1;
}
}

}  // namespace gpuferry
