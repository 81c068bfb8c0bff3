#include <cmath>

#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

template <typename T, typename Formula>
void Map(const KernelArgs& args, uint64_t first, uint64_t end, Formula formula) {
  const T* a = InputOf<T>(args, 0);
  const T* b = InputOf<T>(args, 1);
  T* __restrict out = static_cast<T*>(args.output);
  for (uint64_t i = first; i < end; ++i) out[i] = formula(a[i], b[i]);
}

GPUFERRY_VECTORISED void Add(const KernelArgs& args, uint64_t first, uint64_t end) {
  WithType(args.type,
           [&]<typename T>(T) { Map<T>(args, first, end, [](T a, T b) { return a + b; }); });
}

GPUFERRY_VECTORISED void Hypot(const KernelArgs& args, uint64_t first, uint64_t end) {
  WithFloatType(args.type, [&]<typename T>(T) {
    Map<T>(args, first, end, [](T a, T b) { return std::sqrt(a * a + b * b); });
  });
}

GPUFERRY_VECTORISED void Polar(const KernelArgs& args, uint64_t first, uint64_t end) {
  WithFloatType(args.type, [&]<typename T>(T) {
    const T* r1 = InputOf<T>(args, 0);
    const T* angle1 = InputOf<T>(args, 1);
    const T* r2 = InputOf<T>(args, 2);
    const T* angle2 = InputOf<T>(args, 3);
    T* __restrict out = static_cast<T*>(args.output);
    for (uint64_t i = first; i < end; ++i) {
      out[i] = std::sqrt(r1[i] * r1[i] + r2[i] * r2[i] -
                         2 * r1[i] * r2[i] * std::cos(angle1[i] - angle2[i]));
    }
  });
}

template <int kOperations>
KernelCost Cost(const KernelArgs& args) {
  return CostOf(args, kOperations);
}

}  // namespace

// A square root counts as 8 operations, and a cosine as 40.
const Kernel kAddKernel = {KernelId::kAdd, Cost<1>, ElementsOf, Add};
const Kernel kHypotKernel = {KernelId::kHypot, Cost<11>, ElementsOf, Hypot};
const Kernel kPolarKernel = {KernelId::kPolar, Cost<56>, ElementsOf, Polar};

}  // namespace gpuferry
