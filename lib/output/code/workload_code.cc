#include "lib/output/code/workload_code.h"

namespace gpuferry::output {
namespace {

constexpr std::string_view kElementwise = R"(__host__ __device__ T Formula(`T $`) {
  return FORMULA;
}

// Each thread loads four elements before it stores any, so that several loads are in flight.
__global__ void kernel(`const T* $`, T* out) {
  const size_t first = size_t{blockIdx.x} * 1024 + threadIdx.x;
  T results[4];
  for (int k = 0; k < 4; ++k) {
    const size_t i = first + k * 256;
    results[k] = i < n ? Formula(`$[i]`) : 0;
  }
  for (int k = 0; k < 4; ++k) {
    if (first + k * 256 < n) out[first + k * 256] = results[k];
  }
}
const dim3 grid((n + 1023) / 1024), block(256);

bool IsRight(`const T* $`, const T* out) {
  for (size_t i = 0; i < n; ++i) {
    if (!(std::abs(out[i] - Formula(`$[i]`)) <= 1e-4)) return false;
  }
  return true;
}
)";

constexpr std::string_view kMatmul = R"(constexpr size_t kRows = ROWS, kInner = COLUMNS;

// The textbook product with 16x16 tiles. It reads each input kRows / 16 times.
__global__ void kernel(const T* a, const T* b, T* out) {
  __shared__ T a_tile[16][16], b_tile[16][16];
  const unsigned x = threadIdx.x, y = threadIdx.y;
  const size_t row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  T sum = 0;
#pragma unroll 1
  for (size_t start = 0; start < kInner; start += 16) {
    a_tile[y][x] = row < kRows && start + x < kInner ? a[row * kInner + start + x] : 0;
    b_tile[y][x] = column < kRows && start + y < kInner ? b[(start + y) * kRows + column] : 0;
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < kRows && column < kRows) out[row * kRows + column] = sum;
}
const dim3 grid((kRows + 15) / 16, (kRows + 15) / 16), block(16, 16);

// Freivalds' check: out * v must equal a * (b * v). The inputs are small integers, so it is exact.
bool IsRight(const T* a, const T* b, const T* out) {
  const auto times = [](const T* matrix, size_t rows, const std::vector<double>& vector) {
    std::vector<double> product(rows);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t i = 0; i < vector.size(); ++i)
        product[row] += matrix[row * vector.size() + i] * vector[i];
    }
    return product;
  };
  std::vector<double> v(kRows);
  for (double& each : v) each = 1 + std::rand() % 61;
  return times(out, kRows, v) == times(a, kRows, times(b, kInner, v));
}
)";

constexpr std::string_view kHeat = R"(constexpr size_t kRows = ROWS, kColumns = COLUMNS;

// One five-point step. The edge keeps its values.
__host__ __device__ T Step(const T* in, size_t row, size_t column) {
  const size_t i = row * kColumns + column;
  if (row == 0 || column == 0 || row + 1 == kRows || column + 1 == kColumns) return in[i];
  return in[i] + T(0.2) * (in[i - 1] + in[i + 1] + in[i - kColumns] + in[i + kColumns] - 4 * in[i]);
}

__global__ void kernel(const T* __restrict__ in, T* __restrict__ out) {
  const size_t row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 64 + threadIdx.x;
  if (row < kRows && column < kColumns) out[row * kColumns + column] = Step(in, row, column);
}
const dim3 grid((kColumns + 63) / 64, (kRows + 7) / 8), block(64, 8);

bool IsRight(const T* in, const T* out) {
  for (size_t i = 0; i < n; ++i) {
    if (!(std::abs(out[i] - Step(in, i / kColumns, i % kColumns)) <= 1e-4)) return false;
  }
  return true;
}
)";

constexpr std::string_view kSynthetic =
    R"(// A stand-in for your kernel, whose time is set by kRounds. Each round maps x to 3 - x, with
// constants that the compiler cannot see.
constexpr unsigned kRounds = ROUNDS, kReads = READS;
__constant__ T factor = -1, offset = 3;

// A block takes a share of the input and of the output, of at most 2,048 elements each.
constexpr size_t kBlocks = ((n > m ? n : m) + 2047) / 2048;
__host__ __device__ size_t Start(size_t count, size_t block) {
  const size_t start = (count + 31) / 32 * block / kBlocks * 32;
  return start < count ? start : count;
}

__global__ void kernel(const T* in, T* out) {
  const size_t from = Start(n, blockIdx.x) + threadIdx.x, in_end = Start(n, blockIdx.x + 1);
  const size_t to = Start(m, blockIdx.x) + threadIdx.x, out_end = Start(m, blockIdx.x + 1);
  T x[8];
  for (int k = 0; k < 8; ++k) x[k] = from + k * 256 < in_end ? in[from + k * 256] : 0;
  for (unsigned read = 1; read < kReads; ++read) {
    for (int k = 0; k < 8; ++k) {
      if (from + k * 256 < in_end) x[k] = const_cast<const volatile T*>(in)[from + k * 256];
    }
  }
#pragma unroll 8
  for (unsigned round = 0; round < kRounds; ++round) {
    for (int k = 0; k < 8; ++k) x[k] = x[k] * factor + offset;
  }
  // A checksum of the block's input goes into its output, which may be the smaller of the two.
  T sum = 0;
  for (int k = 0; k < 8; ++k) sum += x[k];
  const int checksum = __syncthreads_count(int(sum) & 1);
  for (int k = 0; k < 8; ++k) {
    if (to + k * 256 < out_end) out[to + k * 256] = x[k] + checksum;
  }
}
const dim3 grid(kBlocks), block(256);

bool IsRight(const T* in, const T* out) {
  for (size_t block = 0; block < kBlocks; ++block) {
    T x[2048] = {};
    std::copy(in + Start(n, block), in + Start(n, block + 1), x);
    int sums[256] = {};
    for (int i = 0; i < 2048; ++i) {
      if (kRounds % 2 == 1) x[i] = 3 - x[i];
      sums[i % 256] += int(x[i]);
    }
    int checksum = 0;
    for (const int sum : sums) checksum += sum & 1;
    for (size_t first = Start(m, block), i = first; i < Start(m, block + 1); ++i) {
      if (out[i] != x[i - first] + checksum) return false;
    }
  }
  return true;
}
)";

}  // namespace

std::string_view FormulaOf(v1::Workload workload) {
  if (workload == v1::WORKLOAD_ADD) return "a + b";
  if (workload == v1::WORKLOAD_HYPOT) return "sqrt(a * a + b * b)";
  return workload == v1::WORKLOAD_POLAR
             ? "sqrt(r1 * r1 + r2 * r2 - 2 * r1 * r2 * cos(angle1 - angle2))"
             : "";
}

std::string_view WorkloadCode(v1::Workload workload) {
  if (workload == v1::WORKLOAD_MATMUL) return kMatmul;
  if (workload == v1::WORKLOAD_HEAT) return kHeat;
  if (workload == v1::WORKLOAD_SYNTHETIC) return kSynthetic;
  return FormulaOf(workload).empty() ? "" : kElementwise;
}

}  // namespace gpuferry::output
