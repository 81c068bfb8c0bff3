// The table of workloads, and an amount of work of one of them.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "gpuferry/v1/measurement.pb.h"
#include "gpuferry/v1/terms.pb.h"
#include "lib/base/status.h"
#include "lib/model/shapes.h"
#include "server/gpu/kernel.h"
#include "server/gpu/memory.h"

namespace gpuferry {

struct Workload {
  v1::Workload name;
  const Kernel* kernel;
  int inputs;
  // Whether its arrays have rows and columns, and so cannot be cut into other chunks.
  bool shaped;
  // Whether each iteration reads the one before's output.
  bool feeds_back;
  bool takes_integers;
  // The relative error allowed against the CPU in float32. For float64 it is 10^8 times less, and
  // integers must be exact.
  double tolerance;
};

std::span<const Workload> Workloads();

// `name` is one of the table's.
const Workload& WorkloadOf(v1::Workload name);

absl::Status CheckSupports(const Workload& workload, v1::Dtype dtype);
absl::Status CheckTakesShapes(const Workload& workload);

ElementType ElementTypeOf(v1::Dtype dtype);
uint64_t SizeOf(v1::Dtype dtype);

inline constexpr uint32_t kMostJobs = 256;

// The inputs and the output of a workload, or of one job, in one kind of memory.
struct Arrays {
  std::array<Span, kMaxInputs> inputs;
  Span output;
  // The second buffer, for a workload whose iterations alternate between two.
  Span scratch;
};

// How much of which workload, and how it is cut into independent jobs. Holds no memory.
struct Work {
  // Chunks begin on multiples of this many elements.
  static constexpr uint64_t kGranule = 256;

  const Workload* workload = nullptr;
  v1::Dtype dtype = v1::DTYPE_FLOAT32;
  // Elements in each input and in the output, over all jobs.
  uint64_t count = 0;
  uint64_t output_count = 0;
  uint32_t jobs = 1;
  uint32_t iterations = 1;
  // For the synthetic workload.
  uint32_t rounds = 0;
  uint32_t reads = 1;
  // Of one job, for a workload that has one.
  Shape shape;
  // Only for the label: as in Measurement.
  std::optional<double> kernel_seconds;
  bool chunked = false;

  // `jobs` jobs of `elements` each, rounded down to a square if the workload needs one.
  static Work Of(const Workload& workload, v1::Dtype dtype, uint64_t elements, uint32_t jobs,
                 double operations_per_byte);
  // The same for a workload that has a shape.
  static Work Of(const Workload& workload, v1::Dtype dtype, Shape shape, uint32_t jobs);

  // Whether the same data can be cut into `chunks` jobs instead.
  bool CanSplit(uint32_t chunks) const;
  Work Split(uint32_t chunks) const;

  // The same work on a prefix of the data, with at most about `bytes` in each array.
  Work Truncated(uint64_t bytes) const;

  // The same work with enough output for every input to affect some of it.
  Work WithCheckableOutput() const;

  uint64_t InputBytes() const;
  uint64_t OutputBytes() const;

  // Job `job`'s part of `whole`; or room for it in slot `slot` of a ring at the start of `whole`.
  Arrays Job(const Arrays& whole, uint32_t job) const;
  Arrays Slot(const Arrays& whole, uint32_t job, uint32_t slot) const;

  // The call that does iteration `iteration` of one job, such that the last one ends in the output.
  KernelArgs Args(const Arrays& job, std::byte* Span::*address, uint32_t iteration = 0) const;

  // Starts a measurement of this work.
  v1::Measurement Label() const;
};

}  // namespace gpuferry
