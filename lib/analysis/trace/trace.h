// What is kept of a trace, whichever profiler wrote it. Large traces have millions of each record.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gpuferry/v1/terms.pb.h"
#include "lib/base/status.h"

namespace gpuferry::trace {

using Nanos = int64_t;
inline constexpr Nanos kMicrosecond = 1000;
inline double Seconds(Nanos time) { return static_cast<double>(time) / 1e9; }

struct Span {
  Nanos start = 0;
  Nanos end = 0;

  Nanos duration() const { return end - start; }
};

// kLocal is a memset, or a copy that does not involve the host.
enum class WorkKind : uint8_t { kKernel, kLocal, kSend, kReceive };

// The name of a whole graph's record.
inline constexpr std::string_view kGraphName = "CUDA graph";

// The host's side of a copy. kAccelerated is pageable memory that gpuferry's accelerator moved, and
// kFaulted is managed memory that page faults moved.
enum class HostSide : uint8_t { kPinned, kPageable, kAccelerated, kManaged, kFaulted };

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
  HostSide host = HostSide::kPinned;
  // One record can stand for several copies of a batch.
  uint16_t copies = 1;

  bool is_copy() const { return kind == WorkKind::kSend || kind == WorkKind::kReceive; }
  // Such a copy blocks its caller.
  bool pageable() const { return host == HostSide::kPageable || host == HostSide::kAccelerated; }
};

enum class CallKind : uint8_t {
  kQueue,
  kGraphLaunch,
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

// kLibraryCall is a Python call outside the user's code, and kOtherCall a CUDA call that queues and
// waits for nothing. They matter only for what recording them cost.
enum class RangeKind : uint8_t {
  kOperator,
  kAnnotation,
  kStep,
  kSourceLine,
  kLibraryCall,
  kOtherCall
};

// A span of a thread's time: an operator, an annotation or a Python call.
struct Range {
  Nanos start = 0;
  Nanos end = 0;
  uint32_t thread = 0;
  // A step has its number instead.
  uint32_t name = 0;
  RangeKind kind = RangeKind::kOperator;
};

// What gpuferry's accelerator did in one of the program's calls: a copy, or else a memcpy to or
// from the pinned memory of one.
struct Acceleration {
  Span span;
  uint32_t process = 0;
  uint32_t thread = 0;
  WorkKind kind = WorkKind::kSend;
  bool memcpy = false;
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

enum class Profiler { kPyTorch, kNsight, kJax, kRecorder };

// Of every copy between host and GPU.
struct CopyTotals {
  uint64_t h2d_bytes = 0;
  uint64_t d2h_bytes = 0;
  uint64_t h2d_copies = 0;
  uint64_t d2h_copies = 0;
  uint64_t pageable_bytes = 0;

  uint64_t& copies(WorkKind kind) { return kind == WorkKind::kSend ? h2d_copies : d2h_copies; }
};

// Only the end of a very long trace is kept, so that memory is bounded.
struct Trace {
  // These leave out a record whose times cannot be right, and a call that does not matter.
  void Add(GpuWork added, uint64_t copies = 1);
  void Add(CudaCall call, std::string_view name);
  // A step's range is known by its name.
  void Add(Range range, std::string_view name);
  void Add(const Acceleration& acceleration);
  // After the last record.
  void Finish();

  Profiler profiler = Profiler::kPyTorch;
  std::deque<GpuWork> work;
  std::deque<CudaCall> calls;
  std::deque<Range> ranges;
  std::vector<Acceleration> accelerations;
  // Records that ended before these times have been dropped.
  Nanos work_cutoff = 0;
  Nanos call_cutoff = 0;
  Nanos range_cutoff = 0;
  CopyTotals totals;
  // Kernels and copies that were left out, since their time or size was missing or impossible.
  uint64_t unusable = 0;
  Names names;
  // From the recorder: each process's GPUs by its own numbers, the frameworks that were loaded, and
  // what went wrong.
  std::map<std::pair<uint32_t, uint32_t>, std::string> gpu_uuids;
  std::set<std::string> frameworks;
  std::set<std::string> problems;
};

// Such as "PyTorch's profiler".
std::string ProfilerName(Profiler profiler);

// Adds the hint that says how to get a trace.
absl::Status WithHowToRecord(const absl::Status& error);

// For each of the trace's names, whether it is a kernel of NCCL's.
std::vector<bool> NcclNames(const Trace& trace);

// Told from the kernels' names, or else from the loaded libraries and the profiler.
v1::Framework FrameworkOf(const Trace& trace);

}  // namespace gpuferry::trace
