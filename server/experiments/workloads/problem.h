#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "server/experiments/workloads/workload.h"
#include "server/gpu/gpu.h"
#include "server/gpu/host.h"

namespace gpuferry {

// The memory of one piece of work, in each kind that its strategies use, and the right answer.
// Methods take any Work that fits in the one it was made for.
class Problem {
 public:
  Problem(Gpu& gpu, Host& host, const Work& work) : gpu_(gpu), host_(host), work_(work) {}

  // The bytes that each kind of memory takes.
  static uint64_t Footprint(const Work& work);

  // Allocates the arrays in one kind of memory, unless they are there, and fills the inputs.
  absl::Status Place(MemoryKind kind);
  const Arrays& In(MemoryKind kind) const { return arrays_.at(kind); }

  // Overwrites the output in `kind` and every device array, so that a step that is left out fails
  // the check.
  void Poison(const Work& work, MemoryKind kind);

  // Fails with DATA_LOSS unless `output`, in host memory, holds what the CPU computes.
  absl::Status Check(const Work& work, Span output);

  void RunOnCpu(const Work& work, const Arrays& arrays, uint32_t threads);

  Gpu& gpu() const { return gpu_; }
  Host& host() const { return host_; }

 private:
  absl::StatusOr<Span> Allocate(MemoryKind kind, uint64_t count);
  absl::StatusOr<Span> Expected(const Work& work);

  Gpu& gpu_;
  Host& host_;
  Work work_;
  std::vector<Buffer> buffers_;
  std::map<MemoryKind, Arrays> arrays_;
  Span expected_;
  std::tuple<uint64_t, uint64_t, uint32_t, uint32_t, uint32_t> expected_for_{};
};

}  // namespace gpuferry
