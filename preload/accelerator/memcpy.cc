// This runs before constructors and before a sanitizer starts, so it has no lock and no guard.
#include "preload/accelerator/memcpy.h"

#include <atomic>
#include <cstdint>

#include "preload/accelerator/loader.h"

extern "C" void* __memmove_chk(void* to, const void* from, size_t bytes, size_t room) noexcept;

namespace gpuferry::accelerator {
namespace {

using Memmove = void* (*)(void*, const void*, size_t) noexcept;

// libc's memmove, by the one name of it that this library does not take.
void* EarlyMemmove(void* to, const void* from, size_t bytes) noexcept {
  return __memmove_chk(to, from, bytes, bytes);
}

// It serves for memcpy too, whose oldest version also allows an overlap.
std::atomic<Memmove> next_memmove = EarlyMemmove;
// Until the program pins memory, a call costs it one jump more.
std::atomic<Memmove> current_memmove = EarlyMemmove;
std::atomic<size_t> smallest_spread_bytes = SIZE_MAX;

[[gnu::constructor]] void FindNextMemmove() {
  next_memmove = reinterpret_cast<Memmove>(NextDefinition("memmove"));
  Memmove early = EarlyMemmove;
  current_memmove.compare_exchange_strong(early, next_memmove);
}

[[gnu::noinline]] void* LargeMemmove(void* to, const void* from, size_t bytes) noexcept {
  if (SpreadMemcpy(static_cast<char*>(to), static_cast<const char*>(from), bytes)) return to;
  return next_memmove.load()(to, from, bytes);
}

void* SpreadingMemmove(void* to, const void* from, size_t bytes) noexcept {
  if (bytes >= smallest_spread_bytes.load(std::memory_order_relaxed)) [[unlikely]]
    return LargeMemmove(to, from, bytes);
  return next_memmove.load(std::memory_order_relaxed)(to, from, bytes);
}

}  // namespace

void StartSpreading(size_t smallest) {
  smallest_spread_bytes = smallest;
  current_memmove = SpreadingMemmove;
}

extern "C" [[gnu::visibility("default")]] void* memmove(void* to, const void* from,
                                                        size_t bytes) noexcept {
  return current_memmove.load(std::memory_order_relaxed)(to, from, bytes);
}

extern "C" [[gnu::visibility("default"), gnu::alias("memmove")]] void* memcpy(
    void* to, const void* from, size_t bytes) noexcept;

}  // namespace gpuferry::accelerator
