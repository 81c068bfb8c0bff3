// What is kept of a trace, whichever profiler wrote it. Large traces have millions of each record.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <string_view>

#include "gpuferry/v1/terms.pb.h"
#include "lib/base/status.h"

namespace gpuferry::trace {

using Nanos = int64_t;
inline constexpr Nanos kMicrosecond = 1000;
inline double Seconds(Nanos time) { return static_cast<double>(time) / 1e9; }

// kLocal is a memset, or a copy that does not involve the host.
enum class WorkKind : uint8_t { kKernel, kLocal, kSend, kReceive };

struct GpuWork {
  Nanos start = 0;
  Nanos end = 0;
  uint64_t bytes = 0;
  uint32_t process = 0;
  // Joins it to its call, within its process.
  uint32_t correlation = 0;
  uint32_t device = 0;
  uint32_t stream = 0;
  uint32_t name = 0;
  WorkKind kind = WorkKind::kKernel;
  bool pageable = false;

  bool is_copy() const { return kind == WorkKind::kSend || kind == WorkKind::kReceive; }
};

enum class CallKind : uint8_t {
  kQueue,
  kBlockingCopy,
  kWait,
  kDeviceWait,
  kAllocation,
  kPointerQuery
};

struct CudaCall {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t process = 0;
  uint32_t correlation = 0;
  uint32_t thread = 0;
  CallKind kind = CallKind::kQueue;
};

// kLibraryCall is a Python call outside the user's code, which matters only for what it cost.
enum class RangeKind : uint8_t { kOperator, kAnnotation, kStep, kSourceLine, kLibraryCall };

// A span of a thread's time: an operator, an annotation or a Python call.
struct Range {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t thread = 0;
  uint32_t name = 0;
  RangeKind kind = RangeKind::kOperator;
};

// Numbers each distinct name. 0 is the empty one, which new names get once there are too many.
class Names {
 public:
  Names() { NumberOf(""); }
  Names(Names&&) noexcept = default;
  Names& operator=(Names&&) = default;

  uint32_t NumberOf(std::string_view name);
  const std::string& operator[](uint32_t number) const { return names_[number]; }
  size_t size() const { return names_.size(); }

 private:
  std::deque<std::string> names_;
  absl::flat_hash_map<std::string_view, uint32_t, std::hash<std::string_view>> numbers_;
};

enum class Profiler { kPyTorch, kNsight, kRecorder };

// Of every copy between host and GPU.
struct CopyTotals {
  uint64_t h2d_bytes = 0;
  uint64_t d2h_bytes = 0;
  uint64_t h2d_copies = 0;
  uint64_t d2h_copies = 0;
  uint64_t pageable_bytes = 0;
};

// Only the end of a very long trace is kept, so that memory is bounded.
struct Trace {
  // These leave out a record whose times cannot be right, and a call that does not matter.
  void Add(GpuWork added);
  void Add(CudaCall call, std::string_view name);
  // A step's range is known by its name.
  void Add(Range range, std::string_view name);

  Profiler profiler = Profiler::kPyTorch;
  std::deque<GpuWork> work;
  std::deque<CudaCall> calls;
  std::deque<Range> ranges;
  // Records that ended before these times have been dropped.
  Nanos work_cutoff = 0;
  Nanos call_cutoff = 0;
  Nanos range_cutoff = 0;
  CopyTotals totals;
  // Kernels and copies that were left out, since their time or size was missing or impossible.
  uint64_t unusable = 0;
  Names names;
  // From the recorder: the frameworks that were loaded, and what went wrong.
  std::set<std::string> frameworks;
  std::set<std::string> problems;
};

// "PyTorch's profiler", "Nsight Systems" or "gpuferry's recorder".
std::string ProfilerName(Profiler profiler);

// Adds the hint that says how to get a trace.
absl::Status WithHowToRecord(const absl::Status& error);

// Told from the kernels' names, or else from the loaded libraries and the profiler.
v1::Framework FrameworkOf(const Trace& trace);

}  // namespace gpuferry::trace
