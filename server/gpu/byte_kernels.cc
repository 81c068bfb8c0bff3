#include <cstring>

#include "server/gpu/kernel.h"

namespace gpuferry {
namespace {

KernelCost Cost(const KernelArgs& args) {
  return {.input_bytes = args.count, .output_bytes = args.count};
}

void CopyPart(void* to, const void* from, uint64_t first, uint64_t end) {
  std::memcpy(static_cast<char*>(to) + first, static_cast<const char*>(from) + first, end - first);
}

void Copy(const KernelArgs& args, uint64_t first, uint64_t end) {
  CopyPart(args.output, args.inputs[0], first, end);
}

void DuplexCopy(const KernelArgs& args, uint64_t first, uint64_t end) {
  CopyPart(args.output, args.inputs[0], first, end);
  CopyPart(args.second_output, args.inputs[1], first, end);
}

template <bool kGather>
void MovePieces(const KernelArgs& args, uint64_t first, uint64_t end) {
  for (uint64_t piece = first; piece < end; ++piece) {
    const uint64_t apart = args.offsets[piece];
    const uint64_t packed = piece * args.columns;
    std::memcpy(static_cast<char*>(args.output) + (kGather ? packed : apart),
                static_cast<const char*>(args.inputs[0]) + (kGather ? apart : packed),
                args.columns);
  }
}

GPUFERRY_VECTORISED void Transform(const KernelArgs& args, uint64_t first, uint64_t end) {
  const auto* in = static_cast<const uint8_t*>(args.inputs[0]);
  auto* out = static_cast<uint8_t*>(args.output);
  for (uint64_t i = first; i < end; ++i) out[i] = static_cast<uint8_t>(in[i] * 5 + 1);
}

GPUFERRY_VECTORISED void FillWords(std::byte* data, uint64_t first, uint64_t end, Pattern pattern) {
  for (uint64_t i = first; i < end; ++i) {
    const uint64_t word = pattern.Word(i);
    std::memcpy(data + i * 8, &word, 8);
  }
}

GPUFERRY_VECTORISED bool WordsMatch(const std::byte* data, uint64_t first, uint64_t end,
                                    Pattern pattern) {
  uint64_t difference = 0;
  for (uint64_t i = first; i < end; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, data + i * 8, 8);
    difference |= word ^ pattern.Word(i);
  }
  return difference == 0;
}

}  // namespace

const Kernel kCopyKernel = {KernelId::kCopy, Cost, ElementsOf, Copy};
const Kernel kCopyFromHostKernel = {KernelId::kCopyFromHost, Cost, ElementsOf, Copy};
const Kernel kDuplexCopyKernel = {KernelId::kDuplexCopy, Cost, ElementsOf, DuplexCopy};
const Kernel kTransformKernel = {KernelId::kTransform, Cost, ElementsOf, Transform};
const Kernel kGatherKernel = {KernelId::kGather, Cost, RowsOf, MovePieces<true>};
const Kernel kScatterKernel = {KernelId::kScatter, Cost, RowsOf, MovePieces<false>};
const Kernel kSpinKernel = {
    KernelId::kSpin, Cost, ElementsOf,
    [](const KernelArgs& /*args*/, uint64_t /*first*/, uint64_t /*end*/) {}};

void FillOnHost(std::byte* data, uint64_t first, uint64_t end, Pattern pattern) {
  FillWords(data, first / 8, end / 8, pattern);
  for (uint64_t i = end / 8 * 8; i < end; ++i) data[i] = std::byte{pattern.Byte(i)};
}

std::optional<uint64_t> FindWrongByteOnHost(const std::byte* data, uint64_t first, uint64_t end,
                                            Pattern pattern) {
  for (uint64_t i = WordsMatch(data, first / 8, end / 8, pattern) ? end / 8 * 8 : first; i < end;
       ++i) {
    if (data[i] != std::byte{pattern.Byte(i)}) return i;
  }
  return std::nullopt;
}

}  // namespace gpuferry
