// Staged copies on one of the program's streams.
//
// The chunks go on that stream itself. Streams share the GPU's queues, so on one of our own they
// could be stuck behind work that the program's copy has nothing to do with.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "preload/accelerator/context_use.h"
#include "preload/accelerator/gpu_buffers.h"

namespace gpuferry::accelerator {

class StreamStager : private Dma {
 public:
  explicit StreamStager(Stream stream) : stream_(stream) {}
  ~StreamStager() override;
  StreamStager(const StreamStager&) = delete;
  StreamStager& operator=(const StreamStager&) = delete;

  // Comes first. Gives what stands in the way, if anything.
  std::optional<Outcome> Open();
  // Whether all that a copy had to follow at Open has ended, or does within that time.
  bool EarlierWorkEnds(std::chrono::nanoseconds patience) const;
  // Returns when the data has arrived, and counts it.
  bool Stage(const Transfer& transfer);

 private:
  bool Queue(size_t buffer, const Transfer& chunk) override;
  Progress Check(size_t buffer, bool wait) override;
  void Drain() override;

  const ContextUse use_;
  const Driver& driver_ = Driver::Get();
  Stream stream_;
  std::shared_ptr<GpuBuffers> gpu_;
  // cuStreamQuery would not do: on a blocking stream, it leaves out the legacy stream's work.
  Event marker_ = nullptr;
};

}  // namespace gpuferry::accelerator
