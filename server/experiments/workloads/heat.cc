#include <algorithm>

#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

template <typename T>
void StepRow(const T* in, T* __restrict out, uint64_t side) {
  const T* above = in - side;
  const T* below = in + side;
  out[0] = in[0];
  for (uint64_t x = 1; x + 1 < side; ++x) {
    out[x] = in[x] + static_cast<T>(kHeatDiffusion) *
                         (in[x - 1] + in[x + 1] + above[x] + below[x] - 4 * in[x]);
  }
  out[side - 1] = in[side - 1];
}

GPUFERRY_VECTORISED void Heat(const KernelArgs& args, uint64_t first, uint64_t end) {
  WithFloatType(args.type, [&]<typename T>(T) {
    for (uint64_t row = first; row < end; ++row) {
      const T* in = InputOf<T>(args, 0) + row * args.side;
      T* out = static_cast<T*>(args.output) + row * args.side;
      if (row == 0 || row + 1 == args.side) {
        std::copy_n(in, args.side, out);
      } else {
        StepRow(in, out, args.side);
      }
    }
  });
}

KernelCost Cost(const KernelArgs& args) { return CostOf(args, 7); }

uint64_t Rows(const KernelArgs& args) { return args.side; }

}  // namespace

const Kernel kHeatKernel = {KernelId::kHeat, Cost, Rows, Heat};

}  // namespace gpuferry
