#include "server/experiments/workloads/problem.h"

#include <algorithm>
#include <mutex>

#include "lib/base/units.h"
#include "server/experiments/harness/data_check.h"
#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

bool NeedsScratch(const Work& work) { return work.workload->feeds_back && work.iterations > 1; }

}  // namespace

uint64_t Problem::Footprint(const Work& work) {
  return SaturatingAdd(work.InputBytes(),
                       SaturatingMultiply(work.OutputBytes(), NeedsScratch(work) ? 2 : 1));
}

absl::StatusOr<Span> Problem::Allocate(MemoryKind kind, uint64_t count) {
  // A ring's slots each hold the longest job, which can add up to a little more than the whole.
  const uint64_t slack = kind == MemoryKind::kDevice ? (kMostJobs + 1) * Work::kGranule : 0;
  // CUDA gives no address for an empty array.
  const uint64_t bytes = std::max<uint64_t>(count + slack, 1) * SizeOf(work_.dtype);
  ASSIGN_OR_RETURN(Buffer buffer, kind == MemoryKind::kPinned ? gpu_.AllocateCached(kind, bytes)
                                                              : gpu_.Allocate(kind, bytes));
  return *buffers_.emplace_back(std::move(buffer));
}

absl::Status Problem::Place(MemoryKind kind) {
  if (arrays_.contains(kind)) return absl::OkStatus();
  Arrays arrays;
  ASSIGN_OR_RETURN(arrays.output, Allocate(kind, work_.output_count));
  if (NeedsScratch(work_)) {
    ASSIGN_OR_RETURN(arrays.scratch, Allocate(kind, work_.output_count));
  }
  const uint64_t filled = work_.Split(work_.workload->shaped ? work_.jobs : kMostJobs)
                              .Truncated(host_.verifiable_bytes())
                              .count;
  const VerifiedPass pass(host_);
  for (int input = 0; input < work_.workload->inputs; ++input) {
    Span& span = arrays.inputs.at(input);
    ASSIGN_OR_RETURN(span, Allocate(kind, work_.count));
    if (kind == MemoryKind::kDevice) continue;
    host_.Parallel(ThreadsFor(host_, span.size), filled, {}, [&](uint64_t first, uint64_t end) {
      FillInput(ElementTypeOf(work_.dtype), input, span.host, first, end);
    });
  }
  arrays_[kind] = arrays;
  return absl::OkStatus();
}

void Problem::Poison(const Work& work, MemoryKind kind) {
  const Pattern poison = FreshPattern();
  const Work whole = work.Split(1);
  if (arrays_.contains(MemoryKind::kDevice)) {
    const Arrays device = whole.Job(In(MemoryKind::kDevice), 0);
    for (int input = 0; input < work.workload->inputs; ++input)
      gpu_.Fill(device.inputs.at(input), poison);
    gpu_.Fill(device.output, poison);
  }
  WritePattern(gpu_, host_, whole.Job(In(kind), 0).output, poison);
}

void Problem::RunOnCpu(const Work& work, const Arrays& arrays, uint32_t threads) {
  const Kernel& kernel = *work.workload->kernel;
  for (uint32_t job = 0; job < work.jobs; ++job) {
    const Arrays part = work.Job(arrays, job);
    for (uint32_t iteration = 0; iteration < work.iterations; ++iteration) {
      const KernelArgs args = work.Args(part, &Span::host, iteration);
      const KernelCost cost = kernel.cost(args);
      const auto bytes =
          static_cast<double>(cost.input_bytes * work.workload->inputs + cost.output_bytes);
      host_.Parallel(threads, kernel.items(args), {bytes, cost.operations},
                     [&](uint64_t first, uint64_t end) { kernel.run_on_cpu(args, first, end); });
    }
  }
}

absl::StatusOr<Span> Problem::Expected(const Work& work) {
  // Two synthetic rounds cancel out, and iterations matter only for a workload that feeds back.
  Work reference = work;
  reference.rounds %= 2;
  if (!work.workload->feeds_back) reference.iterations = 1;
  const auto key = std::tuple(reference.count, reference.output_count, reference.jobs,
                              reference.iterations, reference.rounds);
  if (expected_.host == nullptr) {
    ASSIGN_OR_RETURN(expected_, Allocate(MemoryKind::kPageable, work_.output_count));
  } else if (key == expected_for_) {
    return expected_;
  }
  const bool pinned = arrays_.contains(MemoryKind::kPinned);
  if (!pinned) RETURN_IF_ERROR(Place(MemoryKind::kPageable));
  Arrays arrays = In(pinned ? MemoryKind::kPinned : MemoryKind::kPageable);
  arrays.output = expected_;
  RunOnCpu(reference, arrays, host_.threads());
  expected_for_ = key;
  return expected_;
}

absl::Status Problem::Check(const Work& work, Span output) {
  RETURN_IF_ERROR(gpu_.status());
  ASSIGN_OR_RETURN(const Span expected, Expected(work));
  std::mutex mutex;
  absl::Status status;
  host_.Parallel(ThreadsFor(host_, work.OutputBytes()), work.output_count, {},
                 [&](uint64_t first, uint64_t end) {
                   const auto wrong =
                       FindWrongValue(ElementTypeOf(work.dtype), work.workload->tolerance,
                                      output.host, expected.host, first, end);
                   const std::lock_guard guard(mutex);
                   if (wrong) status.Update(absl::DataLossError(*wrong));
                 });
  return status;
}

}  // namespace gpuferry
