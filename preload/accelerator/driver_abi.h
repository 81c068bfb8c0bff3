// The little of the CUDA driver's binary interface that is used, so that building needs no CUDA.
// tests/accelerator holds it to NVIDIA's header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuferry::accelerator {

enum Result : int { kSuccess = 0, kNotInitialized = 3, kNotReady = 600 };
enum MemoryType : unsigned { kUnknown = 0, kHost = 1, kDevice = 2, kUnified = 4 };
enum PointerAttribute : int {
  kMemoryTypeAttribute = 2,
  kBufferIdAttribute = 7,
  kManagedAttribute = 8,
  kOrdinalAttribute = 9,
  kRangeStartAttribute = 11,
  kRangeSizeAttribute = 12,
};
enum CaptureMode : int { kRelaxedCapture = 2 };
enum AccessOrder : int { kInvalidOrder = 0, kInStreamOrder = 1, kDuringCall = 2, kAnyOrder = 3 };
inline constexpr unsigned kEventWithoutTiming = 2;
inline constexpr unsigned kRegisterIoMemory = 4;

// Handles, and device addresses, are as wide as a pointer.
enum Stream : uintptr_t { kNullStream = 0, kLegacyStream = 1, kPerThreadStream = 2 };
using Context = struct OpaqueContext*;
using Event = struct OpaqueEvent*;

struct Copy2d {
  struct End {
    size_t x;
    size_t y;
    MemoryType type;
    char* host;
    char* device;
    void* array;
    size_t pitch;
  };

  End from;
  End to;
  size_t width;
  size_t height;
};

struct BatchAttributes {
  AccessOrder source_order;
  std::array<int, 5> hints_and_flags;
};

}  // namespace gpuferry::accelerator
