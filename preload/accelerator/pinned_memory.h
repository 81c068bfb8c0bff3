// The large ranges that the program has pinned, kept from the calls that make and end them, since
// memcpy may not ask the driver: the driver calls memcpy too.
#pragma once

#include "preload/accelerator/context_use.h"
#include "preload/accelerator/driver_abi.h"

namespace gpuferry::accelerator {

// Takes no lock. While a range comes or goes it may be wrong, which changes only who copies.
bool IsPinned(const char* start, size_t bytes);

void AddPinned(char* start, size_t bytes);
void RemovePinned(const char* start);
// Those that the driver no longer knows.
void RemoveEndedPinned();

template <typename... Flags>
Result AllocatePinned(Result (*real)(char**, size_t, Flags...), char** start, size_t bytes,
                      Flags... flags) {
  const Result result = real(start, bytes, flags...);
  if (result == kSuccess) AddPinned(*start, bytes);
  return result;
}

inline Result RegisterPinned(Result (*real)(char*, size_t, unsigned), char* start, size_t bytes,
                             unsigned flags) {
  const Result result = real(start, bytes, flags);
  if (result == kSuccess && (flags & kRegisterIoMemory) == 0) AddPinned(start, bytes);
  return result;
}

inline Result ReleasePinned(Result (*real)(char*), char* start) {
  RemovePinned(start);
  return real(start);
}

template <typename Handle>
Result EndContext(Result (*real)(Handle), Handle handle) {
  const ContextEnd end;
  const Result result = real(handle);
  RemoveEndedPinned();
  return result;
}

}  // namespace gpuferry::accelerator
