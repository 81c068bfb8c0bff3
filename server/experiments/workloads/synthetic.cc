#include <algorithm>
#include <array>

#include "server/experiments/workloads/cpu_kernels.h"

namespace gpuferry {
namespace {

template <typename T>
void RunTile(const KernelArgs& args, SyntheticTile in, SyntheticTile out) {
  // Hidden from the compiler, which would otherwise fold the rounds away.
  const volatile T hidden_factor = -1;
  const T factor = hidden_factor;
  std::array<T, SyntheticTile::kElements> values;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::fill(std::copy_n(InputOf<T>(args, 0) + in.first, in.size, values.begin()), values.end(),
            T{1});
  for (uint32_t round = 0; round < args.rounds; ++round) {
    for (T& value : values) value = value * factor + 3;
  }
  unsigned checksum = 0;
  for (const T value : values) checksum += static_cast<int>(value * 1021);
  T* output = static_cast<T*>(args.output) + out.first;
  for (uint64_t i = 0; i < out.size; ++i) output[i] = values[i] + static_cast<T>(checksum % 251);
}

GPUFERRY_VECTORISED void Synthetic(const KernelArgs& args, uint64_t first, uint64_t end) {
  const uint64_t tiles = SyntheticTile::Count(args);
  WithType(args.type, [&]<typename T>(T) {
    for (uint64_t tile = first; tile < end; ++tile) {
      RunTile<T>(args, SyntheticTile::Of(args.count, tile, tiles),
                 SyntheticTile::Of(args.output_count, tile, tiles));
    }
  });
}

KernelCost Cost(const KernelArgs& args) {
  KernelCost cost = CostOf(args, 0, args.reads);
  cost.operations =
      2.0 * args.rounds * static_cast<double>(std::max(args.count, args.output_count));
  return cost;
}

}  // namespace

const Kernel kSyntheticKernel = {KernelId::kSynthetic, Cost, SyntheticTile::Count, Synthetic};

}  // namespace gpuferry
