// A kernel's arguments, and the definitions that its CPU version shares. C++17, with no CUDA
// header.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define GPUFERRY_SHARED __host__ __device__ __forceinline__
#else
#define GPUFERRY_SHARED inline
#endif

namespace gpuferry {

enum class KernelId {
  kCopy,
  kCopyFromHost,
  kDuplexCopy,
  kTransform,
  kGather,
  kScatter,
  kAdd,
  kHypot,
  kPolar,
  kMatmul,
  kHeat,
  kSynthetic,
  kSpin
};

enum class ElementType { kFloat32, kFloat64, kInt32, kInt64 };

inline constexpr int kMaxInputs = 4;
inline constexpr int kMatmulTile = 16;
inline constexpr double kHeatDiffusion = 0.2;

struct KernelArgs {
  ElementType type = ElementType::kFloat32;
  const void* inputs[kMaxInputs] = {};  // NOLINT(modernize-avoid-c-arrays): read in device code.
  void* output = nullptr;
  // The duplex copy moves inputs[1] here.
  void* second_output = nullptr;
  // Elements in each input and in the output; bytes for the copies and the transform.
  uint64_t count = 0;
  uint64_t output_count = 0;
  // The shape of a grid or of the left matrix; or the number of pieces to gather, and their bytes.
  uint64_t rows = 0;
  uint64_t columns = 0;
  // Where each of those pieces starts in the input; for a scatter, in the output.
  const uint64_t* offsets = nullptr;
  // The synthetic kernel's multiply-adds for each element, and how often it reads each.
  uint32_t rounds = 0;
  uint32_t reads = 1;
  // How long the spin kernel lasts.
  uint64_t nanoseconds = 0;
};

// Calls `body` with a zero of the element type.
template <typename Body>
auto WithFloatType(ElementType type, Body body) {
  return type == ElementType::kFloat64 ? body(double{}) : body(float{});
}

template <typename Body>
auto WithType(ElementType type, Body body) {
  if (type == ElementType::kInt32) return body(int32_t{});
  if (type == ElementType::kInt64) return body(int64_t{});
  return WithFloatType(type, body);
}

GPUFERRY_SHARED uint64_t CeilDiv(uint64_t a, uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

// The first element of part `index`, when `count` elements are split evenly into `parts` at
// multiples of `granule`.
GPUFERRY_SHARED uint64_t PartStart(uint64_t count, uint64_t granule, uint64_t index,
                                   uint64_t parts) {
  const uint64_t start = CeilDiv(count, granule) * index / parts * granule;
  return start < count ? start : count;
}

// Test data: 64-bit little-endian words that depend on the seed and on their position.
struct Pattern {
  uint64_t seed = 0;
  // The complement differs from the pattern in every byte. An output is "poisoned" with it first,
  // so that a byte that was never written is caught.
  bool complement = false;

  GPUFERRY_SHARED uint64_t Word(uint64_t index) const {
    uint64_t word = (seed + index + 1) * 0x9E3779B97F4A7C15ULL;
    word ^= word >> 29;
    return complement ? ~word : word;
  }
  GPUFERRY_SHARED uint8_t Byte(uint64_t offset) const {
    return static_cast<uint8_t>(Word(offset / 8) >> (offset % 8 * 8));
  }
  GPUFERRY_SHARED Pattern Poison() const { return {seed, !complement}; }
};

// The synthetic kernel works tile by tile. A tile covers a share of the input and a share of the
// output, and the checksum of the one goes into the other, so every input counts at any ratio.
struct SyntheticTile {
  static constexpr uint64_t kElements = 2048;
  // A tile needs at least this many outputs, or some inputs would affect none.
  static constexpr uint64_t kGranule = 8;
  static constexpr uint64_t kWidestRatio = kElements / kGranule;

  uint64_t first;
  uint64_t size;

  static GPUFERRY_SHARED uint64_t Count(const KernelArgs& args) {
    return CeilDiv(args.count > args.output_count ? args.count : args.output_count, kElements);
  }
  static GPUFERRY_SHARED SyntheticTile Of(uint64_t count, uint64_t tile, uint64_t tiles) {
    if (CeilDiv(count, kElements) == tiles) {
      const uint64_t left = count - tile * kElements;
      return {tile * kElements, left < kElements ? left : kElements};
    }
    const uint64_t start = PartStart(count, kGranule, tile, tiles);
    return {start, PartStart(count, kGranule, tile + 1, tiles) - start};
  }
};

}  // namespace gpuferry
