#include "preload/accelerator/tally.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <string>

namespace gpuferry::accelerator {
namespace {

// The key, and then the path.
constexpr const char* kVariable = "GPUFERRY_ACCELERATOR_TALLY";

Tally* Map(int fd) {
  void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Tally*>(memory);
}

Tally* Join() {
  const char* value = secure_getenv(kVariable);
  if (value == nullptr) return nullptr;
  char* path = nullptr;
  const uint64_t key = std::strtoull(value, &path, 10);
  struct stat about {};
  if (stat(path, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size != sizeof(Tally))
    return nullptr;
  const int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0) return nullptr;
  uint64_t found = 0;
  Tally* tally = read(fd, &found, sizeof found) == sizeof found && found == key ? Map(fd) : nullptr;
  close(fd);
  return tally;
}

}  // namespace

Tally* Tally::Share(int* fd) {
  *fd = memfd_create("gpuferry-tally", MFD_CLOEXEC);
  Tally* tally = *fd >= 0 && ftruncate(*fd, sizeof(Tally)) == 0 ? Map(*fd) : nullptr;
  if (tally == nullptr || getentropy(&tally->key, sizeof tally->key) != 0) return nullptr;
  const std::string value = std::to_string(tally->key) + "/proc/" + std::to_string(getpid()) +
                            "/fd/" + std::to_string(*fd);
  return setenv(kVariable, value.c_str(), 1) == 0 ? tally : nullptr;
}

Tally& ProgramTally() {
  static Tally unread;
  static Tally* const shared = Join();
  return shared != nullptr ? *shared : unread;
}

void Count(Outcome outcome, size_t bytes) {
  Tally::Row& row = ProgramTally().Of(outcome);
  ++row.calls;
  row.bytes += bytes;
}

void Stopwatch::Tick(int change) const {
  // One word, so that it needs no lock.
  struct Clock {
    uint64_t last_tick : 48;
    int64_t running : 16;
  };
  constexpr uint64_t kTickMask = (uint64_t{1} << 48) - 1;
  static std::array<std::atomic<Clock>, static_cast<size_t>(Outcome::kSmall)> clocks;
  std::atomic<Clock>& clock = clocks[static_cast<size_t>(outcome_)];
  Clock before = clock;
  uint64_t now = 0;
  do {
    now = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  } while (!clock.compare_exchange_weak(
      before, {now & kTickMask, static_cast<int16_t>(before.running + change)}));
  if (before.running > 0)
    ProgramTally().Of(outcome_).nanoseconds += (now - before.last_tick) & kTickMask;
}

}  // namespace gpuferry::accelerator
