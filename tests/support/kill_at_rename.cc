// Preloaded, it signals the process in place of its Nth rename. N is $KILL_AT_RENAME, and the
// signal's number is $KILL_WITH.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

namespace {

int Setting(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : static_cast<int>(std::strtol(text, nullptr, 10));
}

}  // namespace

extern "C" int rename(const char* from, const char* to) {
  static const auto real = reinterpret_cast<decltype(&rename)>(dlsym(RTLD_NEXT, "rename"));
  static std::atomic<int> count = 0;
  if (++count != Setting("KILL_AT_RENAME")) return real(from, to);
  kill(getpid(), Setting("KILL_WITH"));
  while (true) pause();
}
