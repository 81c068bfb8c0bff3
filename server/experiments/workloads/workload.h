// The one table of workloads.
#pragma once

#include <span>

#include "gpuferry/v1/terms.pb.h"
#include "lib/base/status.h"
#include "server/gpu/kernel.h"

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

}  // namespace gpuferry
