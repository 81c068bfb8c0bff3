#include "kernels/launch.h"

namespace gpuferry {
namespace {

// The textbook tiled product: it reads each input rows / 16 times, which the overlap experiment
// relies on to show what rereading costs on mapped memory.
template <typename T>
__global__ void Matmul(const T* a, const T* b, T* c, uint64_t rows, uint64_t inner) {
  __shared__ T a_tile[kMatmulTile][kMatmulTile];
  __shared__ T b_tile[kMatmulTile][kMatmulTile];
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  const uint64_t row = uint64_t{blockIdx.y} * kMatmulTile + y;
  const uint64_t column = uint64_t{blockIdx.x} * kMatmulTile + x;
  T sum = 0;
  for (uint64_t start = 0; start < inner; start += kMatmulTile) {
    a_tile[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : T{};
    b_tile[y][x] = column < rows && start + y < inner ? b[(start + y) * rows + column] : T{};
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kMatmulTile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < rows && column < rows) c[row * rows + column] = sum;
}

template <typename T>
void Launch(const KernelArgs& args, cudaStream_t stream) {
  const auto tiles = static_cast<unsigned>(CeilDiv(args.rows, kMatmulTile));
  Matmul<<<dim3(tiles, tiles), dim3(kMatmulTile, kMatmulTile), 0, stream>>>(
      static_cast<const T*>(args.inputs[0]), static_cast<const T*>(args.inputs[1]),
      static_cast<T*>(args.output), args.rows, args.columns);
}

}  // namespace

void LaunchMatmul(const KernelArgs& args, cudaStream_t stream) {
  WithType(args.type, [&](auto zero) { Launch<decltype(zero)>(args, stream); });
}

}  // namespace gpuferry
