#include <cstring>

#include "server/gpu/kernel.h"

namespace gpuferry {
namespace {

KernelCost Cost(const KernelArgs& args) {
  return {.input_bytes = args.count, .output_bytes = args.count};
}

uint64_t Items(const KernelArgs& args) { return args.count; }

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

uint64_t Pieces(const KernelArgs& args) { return args.rows; }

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

}  // namespace

const Kernel kCopyKernel = {KernelId::kCopy, Cost, Items, Copy};
const Kernel kCopyFromHostKernel = {KernelId::kCopyFromHost, Cost, Items, Copy};
const Kernel kDuplexCopyKernel = {KernelId::kDuplexCopy, Cost, Items, DuplexCopy};
const Kernel kTransformKernel = {KernelId::kTransform, Cost, Items, Transform};
const Kernel kGatherKernel = {KernelId::kGather, Cost, Pieces, MovePieces<true>};
const Kernel kScatterKernel = {KernelId::kScatter, Cost, Pieces, MovePieces<false>};
const Kernel kSpinKernel = {
    KernelId::kSpin, Cost, Items,
    [](const KernelArgs& /*args*/, uint64_t /*first*/, uint64_t /*end*/) {}};

}  // namespace gpuferry
