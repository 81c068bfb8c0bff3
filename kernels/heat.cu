#include "kernels/launch.h"

namespace gpuferry {
namespace {

constexpr unsigned kColumns = 64;
constexpr unsigned kRows = 8;

// One five-point step. The edge keeps its values.
template <typename T>
__global__ void Heat(const T* __restrict__ in, T* __restrict__ out, uint64_t rows,
                     uint64_t columns) {
  const uint64_t column = uint64_t{blockIdx.x} * kColumns + threadIdx.x;
  const uint64_t row = uint64_t{blockIdx.y} * kRows + threadIdx.y;
  if (row >= rows || column >= columns) return;
  const uint64_t i = row * columns + column;
  T value = in[i];
  if (row > 0 && column > 0 && row + 1 < rows && column + 1 < columns) {
    value +=
        T(kHeatDiffusion) * (in[i - 1] + in[i + 1] + in[i - columns] + in[i + columns] - 4 * value);
  }
  out[i] = value;
}

template <typename T>
void Launch(const KernelArgs& args, cudaStream_t stream) {
  const dim3 blocks(static_cast<unsigned>(CeilDiv(args.columns, kColumns)),
                    static_cast<unsigned>(CeilDiv(args.rows, kRows)));
  Heat<<<blocks, dim3(kColumns, kRows), 0, stream>>>(
      static_cast<const T*>(args.inputs[0]), static_cast<T*>(args.output), args.rows, args.columns);
}

}  // namespace

void LaunchHeat(const KernelArgs& args, cudaStream_t stream) {
  WithFloatType(args.type, [&](auto zero) { Launch<decltype(zero)>(args, stream); });
}

}  // namespace gpuferry
