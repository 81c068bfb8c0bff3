#include <algorithm>
#include <array>

#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

// A block of the product this size stays in vector registers while it is summed.
constexpr uint64_t kRows = 4;
constexpr uint64_t kBlockBytes = 128;

template <typename T, uint64_t kHeight, uint64_t kWidth>
void MultiplyBlock(const T* a, const T* b, T* c, uint64_t rows, uint64_t inner) {
  std::array<std::array<T, kWidth>, kHeight> sums{};
  for (uint64_t k = 0; k < inner; ++k) {
    for (uint64_t y = 0; y < kHeight; ++y) {
#pragma GCC unroll 1
      for (uint64_t x = 0; x < kWidth; ++x) sums[y][x] += a[y * inner + k] * b[k * rows + x];
    }
  }
  for (uint64_t y = 0; y < kHeight; ++y) std::ranges::copy(sums[y], c + y * rows);
}

template <typename T, uint64_t kWidth>
void MultiplyColumns(const KernelArgs& args, uint64_t column, uint64_t first, uint64_t end) {
  const uint64_t rows = args.rows;
  const uint64_t inner = args.columns;
  const T* a = InputOf<T>(args, 0);
  const T* b = InputOf<T>(args, 1) + column;
  T* c = static_cast<T*>(args.output) + column;
  uint64_t row = first;
  for (; row + kRows <= end; row += kRows)
    MultiplyBlock<T, kRows, kWidth>(a + row * inner, b, c + row * rows, rows, inner);
  for (; row < end; ++row)
    MultiplyBlock<T, 1, kWidth>(a + row * inner, b, c + row * rows, rows, inner);
}

GPUFERRY_VECTORISED void Matmul(const KernelArgs& args, uint64_t first, uint64_t end) {
  WithType(args.type, [&]<typename T>(T) {
    constexpr uint64_t kWidth = kBlockBytes / sizeof(T);
    uint64_t column = 0;
    for (; column + kWidth <= args.rows; column += kWidth)
      MultiplyColumns<T, kWidth>(args, column, first, end);
    for (; column < args.rows; ++column) MultiplyColumns<T, 1>(args, column, first, end);
  });
}

KernelCost Cost(const KernelArgs& args) {
  return CostOf(args, 2 * static_cast<double>(args.columns),
                static_cast<double>(CeilDiv(args.rows, kMatmulTile)));
}

}  // namespace

const Kernel kMatmulKernel = {KernelId::kMatmul, Cost, RowsOf, Matmul};

}  // namespace gpuferry
