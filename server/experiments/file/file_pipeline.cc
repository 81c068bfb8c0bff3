#include "server/experiments/file/file_pipeline.h"

#include <absl/cleanup/cleanup.h>

#include <array>
#include <cstring>
#include <mutex>

#include "lib/base/files.h"
#include "server/experiments/file/data_files.h"

namespace gpuferry {

absl::StatusOr<double> FilePipeline::SetUp(v1::Strategy strategy) {
  Gpu& gpu = context_.gpu;
  double start = context_.host.Now();
  if (ring_.empty()) {
    for (uint32_t i = 0; i < kSlots; ++i) {
      Slot& slot = ring_.emplace_back(Slot{.stream = gpu.CreateStream()});
      ASSIGN_OR_RETURN(slot.host, gpu.Allocate(MemoryKind::kPinned, chunk_));
      ASSIGN_OR_RETURN(slot.device, gpu.Allocate(MemoryKind::kDevice, chunk_));
    }
    ring_seconds_ = context_.host.Now() - start;
    start += ring_seconds_;
  }
  if (strategy == v1::STRATEGY_MAPPED) {
    ASSIGN_OR_RETURN(whole_, gpu.Allocate(MemoryKind::kWriteCombined, size_));
  } else if (strategy == v1::STRATEGY_REGISTERED) {
    ASSIGN_OR_RETURN(mapping_, MapFile(input_, size_));
    ASSIGN_OR_RETURN(registered_, gpu.Register(*mapping_, Access::kReadOnly));
  }
  return ring_seconds_ + context_.host.Now() - start;
}

void FilePipeline::Transform(Span to, Span from, Stream stream) {
  context_.gpu.Launch(kTransformKernel,
                      {.inputs = {from.device}, .output = to.device, .count = from.size}, stream);
}

absl::Status FilePipeline::Issue(v1::Strategy strategy, uint32_t passes, uint64_t offset,
                                 uint64_t bytes, const Slot& slot) {
  const Span host = slot.host->First(bytes);
  const Span device = slot.device->First(bytes);
  if (strategy == v1::STRATEGY_CHUNKED) {
    RETURN_IF_ERROR(context_.host.ReadAt(input_, offset, host, readers_));
    context_.gpu.Copy(device, host, *slot.stream);
    Transform(device, device, *slot.stream);
  } else {
    Transform(device, (strategy == v1::STRATEGY_MAPPED ? whole_ : registered_)->Part(offset, bytes),
              *slot.stream);
  }
  for (uint32_t pass = 1; pass < passes && strategy != v1::STRATEGY_MAPPED; ++pass)
    Transform(device, device, *slot.stream);
  context_.gpu.Copy(host, device, *slot.stream);
  return absl::OkStatus();
}

absl::Status FilePipeline::Run(v1::Strategy strategy, uint32_t passes, uint64_t bytes,
                               const Sink& sink) {
  const absl::Cleanup drain = [&] { context_.gpu.SynchronizeDevice(); };
  if (strategy == v1::STRATEGY_MAPPED) {
    // All but the last pass work in place. The last goes to the ring, since the CPU could read
    // write-combined memory back only very slowly.
    const Span whole = whole_->First(bytes);
    // A slow disk could take longer than the hang timeout to read it in one go.
    constexpr uint64_t kPart = 256 * kMiB;
    for (uint64_t offset = 0; offset < bytes; offset += kPart) {
      const Span part = whole.Part(offset, std::min(kPart, bytes - offset));
      RETURN_IF_ERROR(context_.host.ReadAt(input_, offset, part, readers_));
      RETURN_IF_ERROR(context_.reporter.Checkpoint());
    }
    for (uint32_t pass = 1; pass < passes; ++pass) {
      Transform(whole, whole, kDefaultStream);
      context_.gpu.Synchronize(kDefaultStream);
      RETURN_IF_ERROR(context_.reporter.Checkpoint());
    }
  }
  // The simulator's truncated pass still cycles through the ring twice.
  const uint64_t chunk =
      bytes < size_ ? std::min(chunk_, CeilDiv(bytes, uint64_t{2} * kSlots)) : chunk_;
  const uint64_t chunks = CeilDiv(bytes, chunk);
  for (uint64_t i = 0; i < chunks + kSlots; ++i) {
    const Slot& slot = ring_[i % kSlots];
    context_.gpu.Synchronize(*slot.stream);
    if (i >= kSlots && sink) {
      const uint64_t offset = (i - kSlots) * chunk;
      RETURN_IF_ERROR(sink(offset, slot.host->First(std::min(chunk, bytes - offset))));
    }
    if (i < chunks)
      RETURN_IF_ERROR(Issue(strategy, passes, i * chunk, std::min(chunk, bytes - i * chunk), slot));
    RETURN_IF_ERROR(context_.reporter.Checkpoint());
  }
  return absl::OkStatus();
}

absl::Status FilePipeline::Check(uint32_t passes, uint64_t offset, Span chunk) {
  constexpr uint64_t kBlock = 64 * kKiB;
  const auto check_block = [&](uint64_t start) -> absl::Status {
    const uint64_t size = std::min(kBlock, chunk.size - start);
    std::array<std::byte, kBlock> block;
    const std::span expected(block.data(), size);
    RETURN_IF_ERROR(ReadExactly(input_, offset + start, expected.data(), size));
    // 256 passes bring every byte back to itself.
    for (uint32_t pass = 0; pass < passes % 256; ++pass)
      kTransformKernel.run_on_cpu({.inputs = {block.data()}, .output = block.data()}, 0, size);
    const std::span actual(chunk.host + start, size);
    if (std::memcmp(expected.data(), actual.data(), size) == 0) return absl::OkStatus();
    return Error(absl::StatusCode::kDataLoss,
                 "the output's byte at offset {} is not what the CPU makes of the input",
                 offset + start + (std::ranges::mismatch(expected, actual).in1 - expected.begin()));
  };
  std::mutex mutex;
  absl::Status status;
  context_.host.Parallel(context_.host.threads(), CeilDiv(chunk.size, kBlock),
                         {.bytes = static_cast<double>(chunk.size) * (passes + 2)},
                         [&](uint64_t first, uint64_t end) {
                           absl::Status part;
                           for (uint64_t block = first; block < end && part.ok(); ++block)
                             part = check_block(block * kBlock);
                           const std::lock_guard guard(mutex);
                           status.Update(part);
                         });
  return status;
}

}  // namespace gpuferry
