#include "server/experiments/workloads/workload.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/base/units.h"
#include "lib/model/names.h"
#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

// Jobs are equal if the count divides evenly, and otherwise begin at multiples of kGranule.
uint64_t JobStart(uint64_t count, uint32_t job, uint32_t jobs) {
  return count % jobs == 0 ? count / jobs * job : PartStart(count, Work::kGranule, job, jobs);
}

uint64_t LongestJob(uint64_t count, uint32_t jobs) {
  return count % jobs == 0 ? count / jobs
                           : CeilDiv(CeilDiv(count, Work::kGranule), jobs) * Work::kGranule;
}

template <typename Start>
Arrays Cut(const Work& work, const Arrays& whole, uint32_t job, Start start) {
  const auto part = [&](Span span, uint64_t count) {
    const uint64_t size = SizeOf(work.dtype);
    return span.Part(
        start(count) * size,
        (JobStart(count, job + 1, work.jobs) - JobStart(count, job, work.jobs)) * size);
  };
  Arrays arrays{.output = part(whole.output, work.output_count),
                .scratch = part(whole.scratch, work.output_count)};
  for (int i = 0; i < work.workload->inputs; ++i)
    arrays.inputs.at(i) = part(whole.inputs.at(i), work.count);
  return arrays;
}

// clang-format off
constexpr std::array kWorkloads = {
    //       name                    kernel             inputs shaped feeds  integers tolerance
    Workload{v1::WORKLOAD_ADD,       &kAddKernel,       2,     false, false, true,    0},
    Workload{v1::WORKLOAD_HYPOT,     &kHypotKernel,     2,     false, false, false,   1e-5},
    Workload{v1::WORKLOAD_POLAR,     &kPolarKernel,     4,     false, false, false,   1e-5},
    Workload{v1::WORKLOAD_MATMUL,    &kMatmulKernel,    2,     true,  false, true,    1e-4},
    Workload{v1::WORKLOAD_HEAT,      &kHeatKernel,      1,     true,  true,  false,   1e-4},
    Workload{v1::WORKLOAD_SYNTHETIC, &kSyntheticKernel, 1,     false, false, true,    0},
};
// clang-format on

}  // namespace

Work Work::Of(const Workload& workload, v1::Dtype dtype, uint64_t elements, uint32_t jobs,
              double operations_per_byte) {
  if (workload.shaped) return Of(workload, dtype, Shape::SquareOf(elements), jobs);
  const uint64_t count = SaturatingMultiply(elements, jobs);
  // A round is a multiplication and an addition.
  const double rounds = std::round(operations_per_byte * static_cast<double>(SizeOf(dtype)) / 2);
  return {.workload = &workload,
          .dtype = dtype,
          .count = count,
          .output_count = count,
          .jobs = jobs,
          .rounds = static_cast<uint32_t>(rounds)};
}

Work Work::Of(const Workload& workload, v1::Dtype dtype, Shape shape, uint32_t jobs) {
  const uint64_t output =
      workload.name == v1::WORKLOAD_MATMUL ? shape.rows * shape.rows : shape.elements();
  return {.workload = &workload,
          .dtype = dtype,
          .count = SaturatingMultiply(shape.elements(), jobs),
          .output_count = SaturatingMultiply(output, jobs),
          .jobs = jobs,
          .shape = shape};
}

bool Work::CanSplit(uint32_t chunks) const {
  return chunks == jobs ||
         (!workload->shaped && (chunks == 1 || std::max(count, output_count) >= chunks * kGranule));
}

Work Work::Split(uint32_t chunks) const {
  Work split = *this;
  split.jobs = chunks;
  return split;
}

Work Work::Truncated(uint64_t bytes) const {
  const uint64_t most = bytes / SizeOf(dtype);
  if (most > UINT32_MAX) return *this;
  if (workload->shaped) {
    const uint64_t longer = std::max(shape.rows, shape.columns);
    const uint64_t side = std::min(longer, Shape::SquareOf(most / jobs).rows);
    Work small =
        Of(*workload, dtype,
           {CeilDiv(shape.rows * side, longer), CeilDiv(shape.columns * side, longer)}, jobs);
    small.iterations = iterations;
    return small;
  }
  Work small = *this;
  small.rounds = std::min(rounds, 2 + rounds % 2);
  const uint64_t fewest = std::max(most, jobs * kGranule) / jobs * jobs;
  small.count = std::min(count, fewest);
  small.output_count = std::min(output_count, fewest);
  return small;
}

Work Work::WithCheckableOutput() const {
  if (workload->shaped) return *this;
  Work checkable = *this;
  // Twice the least, since jobs and tiles round their shares.
  checkable.output_count = std::max(output_count, CeilDiv(count, SyntheticTile::kWidestRatio / 2));
  return checkable;
}

uint64_t Work::InputBytes() const {
  return SaturatingMultiply(count, SizeOf(dtype) * workload->inputs);
}

uint64_t Work::OutputBytes() const { return SaturatingMultiply(output_count, SizeOf(dtype)); }

Arrays Work::Job(const Arrays& whole, uint32_t job) const {
  return Cut(*this, whole, job, [&](uint64_t total) { return JobStart(total, job, jobs); });
}

Arrays Work::Slot(const Arrays& whole, uint32_t job, uint32_t slot) const {
  return Cut(*this, whole, job, [&](uint64_t total) { return LongestJob(total, jobs) * slot; });
}

KernelArgs Work::Args(const Arrays& job, std::byte* Span::*address, uint32_t iteration) const {
  KernelArgs args{.type = ElementTypeOf(dtype),
                  .output = job.output.*address,
                  .count = job.inputs[0].size / SizeOf(dtype),
                  .output_count = job.output.size / SizeOf(dtype),
                  .rows = shape.rows,
                  .columns = shape.columns,
                  .rounds = rounds,
                  .reads = reads};
  for (int i = 0; i < workload->inputs; ++i) args.inputs[i] = job.inputs.at(i).*address;
  if (workload->feeds_back) {
    const bool into_output = (iterations - iteration) % 2 == 1;
    args.output = (into_output ? job.output : job.scratch).*address;
    if (iteration > 0) args.inputs[0] = (into_output ? job.scratch : job.output).*address;
  }
  return args;
}

v1::Measurement Work::Label() const {
  v1::Measurement label;
  label.set_workload(workload->name);
  label.set_dtype(dtype);
  label.set_elements(count);
  if (workload->shaped) label.set_shape(FormatShape(shape));
  if (workload->name == v1::WORKLOAD_SYNTHETIC) label.set_kernel_rounds(rounds);
  if (kernel_seconds) label.set_kernel_seconds(*kernel_seconds);
  if (chunked) label.set_chunked(true);
  label.set_bytes(SaturatingAdd(InputBytes(), OutputBytes()));
  return label;
}

std::span<const Workload> Workloads() { return kWorkloads; }

const Workload& WorkloadOf(v1::Workload name) {
  return *std::ranges::find(kWorkloads, name, &Workload::name);
}

absl::Status CheckSupports(const Workload& workload, v1::Dtype dtype) {
  if (workload.takes_integers || dtype == v1::DTYPE_FLOAT32 || dtype == v1::DTYPE_FLOAT64)
    return absl::OkStatus();
  return BadInput("{} takes float32 or float64, not {}", NameOf(workload.name), NameOf(dtype));
}

absl::Status CheckTakesShapes(const Workload& workload) {
  return workload.shaped
             ? absl::OkStatus()
             : BadInput("shapes: only matmul and heat take them, not {}", NameOf(workload.name));
}

ElementType ElementTypeOf(v1::Dtype dtype) {
  switch (dtype) {
    case v1::DTYPE_FLOAT64:
      return ElementType::kFloat64;
    case v1::DTYPE_INT32:
      return ElementType::kInt32;
    case v1::DTYPE_INT64:
      return ElementType::kInt64;
    default:
      return ElementType::kFloat32;
  }
}

uint64_t SizeOf(v1::Dtype dtype) { return SizeOf(ElementTypeOf(dtype)); }

}  // namespace gpuferry
