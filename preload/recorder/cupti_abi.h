// The little of CUPTI's binary interface that is used, so that building needs no CUDA. These fields
// lead their records in every version that has them. tests/recorder holds them to NVIDIA's header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace gpuferry::cupti {

enum Result : int { kSuccess = 0, kMultipleSubscribers = 39 };
enum Domain : int { kDriverDomain = 1, kRuntimeDomain = 2 };
enum Kind : int {
  kMemcpy = 1,
  kMemset = 2,
  kDriverCall = 4,
  kRuntimeCall = 5,
  kConcurrentKernel = 10,
  kPeerCopy = 22,
  kGraph = 51,
};
enum CopyKind : uint8_t { kHostToDevice = 1, kDeviceToHost, kHostToArray, kArrayToHost };
enum MemoryKind : uint8_t { kPageable = 1, kPinned, kManaged = 5 };
inline constexpr uint32_t kForcedFlush = 1;

// A memset's record has the same layout from `bytes` on.
struct CopyRecord {
  Kind kind;
  uint8_t copy_kind;
  uint8_t source_kind;
  uint8_t destination_kind;
  uint8_t flags;
  uint64_t bytes;
  uint64_t start;
  uint64_t end;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  uint32_t correlation;
  uint32_t runtime_correlation;
};

// From this version, CUDA 12.8's, one record can stand for several copies of a batch.
inline constexpr uint32_t kVersionWithBatches = 26;
struct BatchRecord {
  CopyRecord copy;
  std::array<uint64_t, 4> graph_and_channel;
  uint64_t copies;
};

struct PeerCopyRecord {
  Kind kind;
  uint32_t kinds;
  uint64_t bytes;
  uint64_t start;
  uint64_t end;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  std::array<uint32_t, 4> peers;
  uint32_t correlation;
};

// One launch of a CUDA graph, in place of a record for each of its nodes.
struct GraphRecord {
  Kind kind;
  uint32_t correlation;
  uint64_t start;
  uint64_t end;
  uint32_t device;
  uint32_t graph;
  uint32_t context;
  uint32_t stream;
};

struct KernelRecord {
  Kind kind;
  std::array<uint32_t, 3> cache_settings;
  uint64_t start;
  uint64_t end;
  uint64_t completed;
  uint32_t device;
  uint32_t context;
  uint32_t stream;
  std::array<uint32_t, 10> shape;
  uint32_t correlation;
  int64_t grid;
  const char* name;
};

struct CallRecord {
  Kind kind;
  uint32_t callback;
  uint64_t start;
  uint64_t end;
  uint32_t process;
  uint32_t thread;
  uint32_t correlation;
};

using RequestBuffer = void (*)(uint8_t** buffer, size_t* size, size_t* most_records);
using ReturnBuffer = void (*)(void* context, uint32_t stream, uint8_t* buffer, size_t size,
                              size_t used);
using Callback = void (*)(void* data, Domain domain, uint32_t callback, const void* details);

// Each is CUPTI's function of the like name.
struct Functions {
  Result (*get_version)(uint32_t* version);
  Result (*get_timestamp)(uint64_t* nanoseconds);
  Result (*get_result_string)(Result result, const char** text);
  Result (*get_callback_name)(Domain domain, uint32_t callback, const char** name);
  Result (*subscribe)(void** subscriber, Callback callback, void* data);
  Result (*unsubscribe)(void* subscriber);
  Result (*register_callbacks)(RequestBuffer request, ReturnBuffer give_back);
  Result (*enable)(Kind kind);
  Result (*disable)(Kind kind);
  Result (*flush_all)(uint32_t flags);
  Result (*get_next_record)(uint8_t* buffer, size_t used, Kind** record);
  Result (*get_dropped_records)(void* context, uint32_t stream, size_t* dropped);
  // Null in older versions.
  Result (*enable_driver_api)(uint32_t callback, uint8_t enable);
  Result (*enable_runtime_api)(uint32_t callback, uint8_t enable);

  uint32_t version;
};

}  // namespace gpuferry::cupti
