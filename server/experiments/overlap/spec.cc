#include "server/experiments/overlap/spec.h"

#include <algorithm>

#include "lib/base/units.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/pipelines/candidates.h"

namespace gpuferry {
namespace {

constexpr int kMostKernelTimes = 16;

absl::Status ResolveWorkload(v1::OverlapSpec& spec) {
  const bool synthetic = spec.has_operations_per_byte() || !spec.kernel_seconds().empty() ||
                         (!spec.chunks().empty() && spec.shapes().empty());
  if (!spec.has_workload())
    spec.set_workload(synthetic ? v1::WORKLOAD_SYNTHETIC : v1::WORKLOAD_MATMUL);
  if (!spec.has_dtype()) spec.set_dtype(v1::DTYPE_FLOAT32);
  RETURN_IF_ERROR(CheckChoice("workload", spec.workload()));
  RETURN_IF_ERROR(CheckChoice("dtype", spec.dtype()));
  return WithContext("dtype", CheckSupports(WorkloadOf(spec.workload()), spec.dtype()));
}

absl::Status ResolveKernel(v1::RunSpec& run) {
  v1::OverlapSpec& spec = *run.mutable_overlap();
  const bool synthetic = spec.workload() == v1::WORKLOAD_SYNTHETIC;
  if (spec.kernel_seconds().empty()) return ResolveOperations(spec, synthetic);
  if (!synthetic) return BadInput("kernel_seconds: only the synthetic workload takes it");
  if (spec.has_operations_per_byte())
    return BadInput("kernel_seconds: give the kernel's time or its operations per byte, not both");
  if (spec.kernel_seconds_size() > kMostKernelTimes)
    return BadInput("kernel_seconds: it takes at most {} values", kMostKernelTimes);
  for (const double seconds : spec.kernel_seconds())
    RETURN_IF_ERROR(ResolveKernelTime(seconds, run));
  return ResolveNumbers("kernel_seconds", *spec.mutable_kernel_seconds(), {}, 0);
}

absl::Status ResolveSizes(v1::OverlapSpec& spec) {
  if (spec.shapes().empty()) {
    return ResolveNumbers("sizes", *spec.mutable_sizes(),
                          {spec.chunks().empty() ? kMiB : 128 * kMiB}, SizeOf(spec.dtype()));
  }
  if (!spec.sizes().empty()) return BadInput("shapes: give shapes or sizes, not both");
  RETURN_IF_ERROR(CheckTakesShapes(WorkloadOf(spec.workload())));
  return ResolveShapes(*spec.mutable_shapes());
}

absl::Status ResolveChunks(v1::OverlapSpec& spec) {
  if (spec.has_jobs() || !spec.job_counts().empty())
    return BadInput("chunks: they are the parts of one job, so give chunks or jobs, not both");
  if (WorkloadOf(spec.workload()).shaped) {
    return WithHint(
        BadInput("chunks: {} cannot be cut into independent chunks", NameOf(spec.workload())),
        "use --jobs, or the workload synthetic, add, hypot or polar");
  }
  RETURN_IF_ERROR(ResolveCounts("chunks", *spec.mutable_chunks(), kMostJobs));
  const uint64_t elements = spec.sizes(0) / SizeOf(spec.dtype());
  const uint32_t most = Largest(spec.chunks());
  if (Work::Of(WorkloadOf(spec.workload()), spec.dtype(), elements, 1, 0).CanSplit(most))
    return absl::OkStatus();
  return BadInput("chunks: {} is too small for {} chunks, since each needs {} elements",
                  FormatBytes(spec.sizes(0)), most, Work::kGranule);
}

absl::Status ResolveJobs(v1::OverlapSpec& spec) {
  if (spec.has_jobs() && !spec.job_counts().empty())
    return BadInput("job_counts: give it or jobs, not both");
  if (!spec.has_jobs() && spec.job_counts().empty()) spec.set_jobs(10);
  if (spec.has_jobs()) RETURN_IF_ERROR(CheckRange("jobs", spec.jobs(), 1, kMostJobs));
  RETURN_IF_ERROR(ResolveCounts("job_counts", *spec.mutable_job_counts(), kMostJobs));
  if (spec.job_counts_size() > 1 && spec.has_tune_seconds())
    return BadInput("job_counts: tuning chooses the number of jobs itself, so give one number");
  return absl::OkStatus();
}

absl::Status ResolveStreams(v1::OverlapSpec& spec) {
  if (spec.has_streams() && !spec.stream_counts().empty())
    return BadInput("stream_counts: give it or streams, not both");
  if (spec.has_streams()) RETURN_IF_ERROR(CheckRange("streams", spec.streams(), 1, kMostJobs));
  return ResolveCounts("stream_counts", *spec.mutable_stream_counts(), kMostJobs);
}

absl::Status ResolveStrategies(v1::OverlapSpec& spec) {
  const std::vector<int> both = {v1::MEMORY_PINNED, v1::MEMORY_PAGEABLE};
  const bool chunked = !spec.chunks().empty();
  if (chunked || !spec.memories().empty())
    RETURN_IF_ERROR(ResolveChoices(spec, "memories", both, both));
  const std::vector memories = AsEnums<v1::Memory>(spec.memories());
  std::vector<int> all;
  std::vector<int> usable;
  for (const OverlapStrategy& strategy : OverlapStrategies()) {
    all.push_back(strategy.name);
    const auto can_use = [&](v1::Memory memory) { return CanUse(strategy, memory); };
    if (memories.empty() || std::ranges::any_of(memories, can_use)) usable.push_back(strategy.name);
  }
  RETURN_IF_ERROR(ResolveChoices(spec, "strategies",
                                 chunked ? std::vector<int>{v1::STRATEGY_STREAMS} : usable, all));
  for (const v1::Strategy strategy : AsEnums<v1::Strategy>(spec.strategies())) {
    if (std::ranges::count(usable, strategy) == 0)
      return BadInput("strategies: {} cannot run on {} memory", NameOf(strategy),
                      memories.size() > 1 ? "pinned or pageable" : NameOf(memories[0]));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ResolveOverlap(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::OverlapSpec& spec = *run.mutable_overlap();
  RETURN_IF_ERROR(ResolveWorkload(spec));
  RETURN_IF_ERROR(ResolveSizes(spec));
  RETURN_IF_ERROR(spec.chunks().empty() ? ResolveJobs(spec) : ResolveChunks(spec));
  RETURN_IF_ERROR(ResolveStreams(spec));
  RETURN_IF_ERROR(ResolveStrategies(spec));
  if (spec.has_tune_seconds())
    RETURN_IF_ERROR(CheckRange("tune_seconds", spec.tune_seconds(), 0.001, 3600));
  return ResolveKernel(run);
}

}  // namespace gpuferry
