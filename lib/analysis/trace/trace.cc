#include "lib/analysis/trace/trace.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <optional>
#include <vector>

#include "lib/base/units.h"
#include "lib/model/fixes.h"
#include "lib/model/names.h"

namespace gpuferry::trace {
namespace {

constexpr size_t kMostWork = 1'000'000;
constexpr size_t kMostHostRecords = 2'000'000;
constexpr size_t kMostNames = 100'000;
constexpr size_t kLongestName = 1000;
// Beyond these, sums could overflow: the year 2116, and a day.
constexpr Nanos kLatestTime = Nanos{1} << 62;
constexpr Nanos kLongestSpan = 86'400'000'000'000;
// A trace whose clock starts at 0 has its first records by this time.
constexpr Nanos kFirstMinute = 60'000'000'000;

bool IsPossible(const auto& span) {
  return span.start >= 0 && span.start <= span.end && span.end < kLatestTime &&
         span.end - span.start < kLongestSpan;
}

// Drops the earlier half when there are too many. Records come in any order.
template <typename Record>
void Keep(const Record& span, size_t most, std::deque<Record>& kept, Nanos& cutoff) {
  if (span.end < cutoff) return;
  kept.push_back(span);
  if (kept.size() < most) return;
  std::vector<Nanos> ends(kept.size());
  std::ranges::transform(kept, ends.begin(), &Record::end);
  const auto middle = ends.begin() + std::ssize(ends) / 2;
  std::ranges::nth_element(ends, middle);
  cutoff = *middle + 1;
  std::erase_if(kept, [&](const Record& each) { return each.end < cutoff; });
}

std::optional<CallKind> KindOfCall(std::string_view name) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  if (has("GraphLaunch")) return CallKind::kGraphLaunch;
  if (has("Launch") || has("Memset")) return CallKind::kQueue;
  if (has("Memcpy")) return has("Async") ? CallKind::kQueue : CallKind::kBlockingCopy;
  if (has("Synchronize"))
    return has("Stream") || has("Event") ? CallKind::kWait : CallKind::kDeviceWait;
  if (has("PointerGetAttribute")) return CallKind::kPointerQuery;
  if (has("Malloc") || has("MemAlloc") || has("HostAlloc") || has("Free") || has("HostRegister"))
    return CallKind::kAllocation;
  // A profiler that is older than CUDA has no name for its new calls.
  return name == "INVALID" || name.empty() ? std::optional(CallKind::kQueue) : std::nullopt;
}

constexpr std::array kKernelMarks = std::to_array<std::pair<std::string_view, v1::Framework>>({
    {"at::native", v1::FRAMEWORK_PYTORCH},
    {"2at6native", v1::FRAMEWORK_PYTORCH},
    {"cupy_", v1::FRAMEWORK_CUPY},
    {"cudapy", v1::FRAMEWORK_NUMBA},
    {"loop_fusion", v1::FRAMEWORK_JAX},
    {"_reduce_fusion", v1::FRAMEWORK_JAX},
    {"gemm_fusion", v1::FRAMEWORK_JAX},
});

}  // namespace

uint32_t Names::NumberOf(std::string_view name) {
  name = name.substr(0, kLongestName);
  if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
  if (names_.size() == kMostNames) return 0;
  const auto number = static_cast<uint32_t>(names_.size());
  numbers_.emplace(names_.emplace_back(name), number);
  return number;
}

void Trace::Add(GpuWork added, uint64_t copies) {
  if (added.kind == WorkKind::kLocal) added.name = names.NumberOf("copying and setting GPU memory");
  added.copies = static_cast<uint16_t>(std::clamp<uint64_t>(copies, 1, UINT16_MAX));
  if (added.is_copy()) {
    uint64_t& bytes = added.kind == WorkKind::kSend ? totals.h2d_bytes : totals.d2h_bytes;
    bytes = SaturatingAdd(bytes, added.bytes);
    totals.copies(added.kind) =
        SaturatingAdd(totals.copies(added.kind), std::max<uint64_t>(copies, 1));
    if (added.pageable()) totals.pageable_bytes = SaturatingAdd(totals.pageable_bytes, added.bytes);
  }
  if (IsPossible(added) && added.bytes <= kMostCopyBytes) {
    Keep(added, kMostWork, work, work_cutoff);
  } else {
    ++unusable;
  }
}

void Trace::Add(CudaCall call, std::string_view name) {
  const std::optional<CallKind> kind = KindOfCall(name);
  if (!kind && profiler == Profiler::kRecorder)
    Add({.start = call.start, .end = call.end, .kind = RangeKind::kOtherCall}, "");
  if (!kind || !IsPossible(call)) return;
  call.kind = *kind;
  Keep(call, kMostHostRecords, calls, call_cutoff);
}

void Trace::Add(Range range, std::string_view name) {
  if (!IsPossible(range)) return;
  if (constexpr std::string_view kMark = "ProfilerStep#"; name.starts_with(kMark)) {
    range.kind = RangeKind::kStep;
    std::from_chars(name.data() + kMark.size(), name.data() + name.size(), range.name);
  } else if (range.kind < RangeKind::kLibraryCall) {
    range.name = names.NumberOf(name);
  }
  Keep(range, kMostHostRecords, ranges, range_cutoff);
}

void Trace::Add(const Acceleration& acceleration) {
  if (IsPossible(acceleration.span) && accelerations.size() < kMostWork)
    accelerations.push_back(acceleration);
}

void Trace::Finish() {
  // PyTorch writes 0 for a time that it lacks.
  const bool starts_at_zero =
      std::ranges::any_of(
          work, [](const GpuWork& each) { return each.start > 0 && each.start < kFirstMinute; }) ||
      std::ranges::all_of(work, [](const GpuWork& each) { return each.start == 0; });
  const auto lacks_time = [&](const auto& each) {
    return each.start == 0 && (each.end == 0 || !starts_at_zero);
  };
  unusable += std::erase_if(work, lacks_time);
  std::erase_if(calls, lacks_time);
  std::erase_if(ranges, lacks_time);
}

std::string ProfilerName(Profiler profiler) {
  if (profiler == Profiler::kPyTorch) return "PyTorch's profiler";
  if (profiler == Profiler::kJax) return "JAX's profiler";
  return profiler == Profiler::kNsight ? "Nsight Systems" : "gpuferry's recorder";
}

absl::Status WithHowToRecord(const absl::Status& error) {
  return WithHint(error,
                  "record with 'gpuferry diagnose -- COMMAND'; or use torch.profiler with "
                  "ProfilerActivity.CUDA and export_chrome_trace(); or jax.profiler.trace(); or "
                  "'nsys profile -t cuda,nvtx' and 'nsys export --type sqlite'");
}

std::vector<bool> NcclNames(const Trace& trace) {
  std::vector<bool> is_nccl(trace.names.size());
  for (uint32_t name = 0; name < is_nccl.size(); ++name)
    is_nccl[name] = trace.names[name].find("nccl") != std::string::npos;
  return is_nccl;
}

v1::Framework FrameworkOf(const Trace& trace) {
  if (trace.profiler == Profiler::kJax) return v1::FRAMEWORK_JAX;
  std::vector<uint64_t> launches(trace.names.size());
  for (const GpuWork& work : trace.work) ++launches[work.name];
  std::map<v1::Framework, uint64_t> votes;
  for (uint32_t name = 1; name < launches.size(); ++name) {
    for (const auto& [mark, framework] : kKernelMarks) {
      if (launches[name] > 0 && trace.names[name].find(mark) != std::string::npos)
        votes[framework] += launches[name];
    }
  }
  if (!votes.empty())
    return std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
  for (const v1::Framework framework :
       {v1::FRAMEWORK_PYTORCH, v1::FRAMEWORK_JAX, v1::FRAMEWORK_CUPY, v1::FRAMEWORK_NUMBA}) {
    if (trace.frameworks.contains(NameOf(framework))) return framework;
  }
  return trace.profiler == Profiler::kPyTorch ? v1::FRAMEWORK_PYTORCH : v1::FRAMEWORK_CUDA;
}

}  // namespace gpuferry::trace
