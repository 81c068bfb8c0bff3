#include <algorithm>

#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

template <typename T>
void StepRow(const T* in, T* __restrict out, uint64_t columns) {
  const T* above = in - columns;
  const T* below = in + columns;
  out[0] = in[0];
  for (uint64_t x = 1; x + 1 < columns; ++x) {
    out[x] = in[x] + static_cast<T>(kHeatDiffusion) *
                         (in[x - 1] + in[x + 1] + above[x] + below[x] - 4 * in[x]);
  }
  out[columns - 1] = in[columns - 1];
}

GPUFERRY_VECTORISED void Heat(const KernelArgs& args, uint64_t first, uint64_t end) {
  WithFloatType(args.type, [&]<typename T>(T) {
    for (uint64_t row = first; row < end; ++row) {
      const T* in = InputOf<T>(args, 0) + row * args.columns;
      T* out = static_cast<T*>(args.output) + row * args.columns;
      if (row == 0 || row + 1 == args.rows) {
        std::copy_n(in, args.columns, out);
      } else {
        StepRow(in, out, args.columns);
      }
    }
  });
}

KernelCost Cost(const KernelArgs& args) { return CostOf(args, 7); }

}  // namespace

const Kernel kHeatKernel = {KernelId::kHeat, Cost, RowsOf, Heat};

}  // namespace gpuferry
