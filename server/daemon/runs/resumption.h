#pragma once

#include <optional>

#include "gpuferry/worker/v1/worker.pb.h"

namespace gpuferry {

// How a check goes on after its worker had to end on one GPU, because of an error or to free the
// GPU for another process.
struct Resumption {
  // About that GPU, if the worker died before it could send one.
  std::optional<v1::Finding> finding;
  // For a new worker: the GPUs that are left, and what was measured on the others. It has no spec
  // if every GPU has a verdict, or if it would be no shorter than the last job.
  worker::v1::Job job;
};

// `so_far` holds the events of `job`, which ended in `error` on `last_gpu`.
Resumption Resume(const worker::v1::Job& job, const std::vector<v1::Event>& so_far,
                  const v1::RunError& error, std::optional<uint32_t> last_gpu);

}  // namespace gpuferry
