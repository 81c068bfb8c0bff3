#include <algorithm>
#include <cmath>
#include <map>

#include "lib/analysis/trace/call_sequence.h"
#include "lib/base/text.h"

namespace gpuferry::trace {
namespace {

// PyTorch and JAX name no process for GPU work, and merged ranks reuse correlation numbers.
// Each GPU goes to the process whose calls most often come last before its work.
void AssignProcesses(Trace& trace) {
  constexpr size_t kMostSamples = 1000;
  const size_t stride = trace.work.size() / kMostSamples + 1;
  // By the samples' correlation numbers: the process that made such a call at each time.
  std::map<uint32_t, std::map<Nanos, uint32_t>> callers;
  for (size_t i = 0; i < trace.work.size(); i += stride) callers[trace.work[i].correlation];
  for (const CudaCall& call : trace.calls) {
    if (const auto sampled = callers.find(call.correlation); sampled != callers.end())
      sampled->second.emplace(call.start, call.process);
  }
  std::map<uint32_t, std::map<uint32_t, size_t>> votes;
  for (size_t i = 0; i < trace.work.size(); i += stride) {
    const GpuWork& work = trace.work[i];
    const std::map<Nanos, uint32_t>& calls = callers[work.correlation];
    if (const auto next = calls.upper_bound(work.end); next != calls.begin())
      ++votes[work.device][std::prev(next)->second];
  }
  std::map<uint32_t, uint32_t> owners;
  for (const auto& [device, counts] : votes)
    owners[device] =
        std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
  const bool alone =
      !trace.calls.empty() && trace.calls.front().process == trace.calls.back().process;
  for (GpuWork& work : trace.work)
    work.process = alone ? trace.calls.front().process : owners[work.device];
}

// A rank holds the others up if its time in NCCL is under this share of another's.
constexpr double kStragglerShare = 0.9;

struct Load {
  double busy_seconds = 0;
  double nccl_seconds = 0;
  size_t nccl_kernels = 0;
};

}  // namespace

absl::StatusOr<Rank> ChooseRank(Trace& trace, std::optional<uint32_t> device) {
  if (trace.profiler == Profiler::kPyTorch || trace.profiler == Profiler::kJax)
    AssignProcesses(trace);
  const std::vector<bool> is_nccl = NcclNames(trace);
  // By GPU and process.
  std::map<std::pair<uint32_t, uint32_t>, Load> loads;
  for (const GpuWork& work : trace.work) {
    if (work.host == HostSide::kFaulted) continue;
    Load& load = loads[{work.device, work.process}];
    load.busy_seconds += Seconds(work.end - work.start);
    load.nccl_seconds += is_nccl[work.name] ? Seconds(work.end - work.start) : 0;
    load.nccl_kernels += is_nccl[work.name] ? 1 : 0;
  }
  const size_t choices = loads.size();
  std::set<uint32_t> devices;
  size_t most_nccl = 0;
  for (const auto& [key, load] : loads) {
    devices.insert(key.first);
    most_nccl = std::max(most_nccl, load.nccl_kernels);
  }
  if (device && !devices.contains(*device)) {
    std::vector<std::string> names;
    names.reserve(devices.size());
    for (const uint32_t each : devices) names.push_back(std::to_string(each));
    return BadInput("--device: the trace has no GPU {}, only {}", *device, ListInWords(names));
  }
  std::erase_if(loads, [&](const auto& each) { return device && each.first.first != *device; });
  // A collective's kernel runs until the last rank has joined it, so that rank's is the shortest.
  const auto communicates = [&](const auto& each) {
    return each.second.nccl_kernels > most_nccl / 2;
  };
  double least = INFINITY;
  double most = 0;
  for (const auto& each : loads) {
    if (!communicates(each)) continue;
    least = std::min(least, each.second.nccl_seconds);
    most = std::max(most, each.second.nccl_seconds);
  }
  const bool straggler = least < kStragglerShare * most;
  const auto chosen = std::ranges::min_element(loads, {}, [&](const auto& each) {
    return straggler && communicates(each) ? std::pair(0, each.second.nccl_seconds)
                                           : std::pair(1, -each.second.busy_seconds);
  });
  return Rank{chosen->first.second, chosen->first.first, choices, straggler};
}

}  // namespace gpuferry::trace
