#include <algorithm>
#include <array>

#include "lib/model/names.h"
#include "server/experiments/workloads/cpu_kernels.h"
#include "server/experiments/workloads/work.h"

namespace gpuferry {
namespace {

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
