// What an experiment defines, and what it is given to work with.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/environment.pb.h"
#include "gpuferry/v1/spec.pb.h"
#include "server/experiments/core/answer.h"
#include "server/experiments/core/evidence.h"
#include "server/experiments/harness/harness.h"

namespace gpuferry {

// What a spec is resolved against.
struct SpecContext {
  // How many GPUs the run uses.
  uint32_t gpus = 1;
  // Empty if the daemon offers no files.
  std::string data_dir;
  // The daemon's own floors for a check.
  v1::CheckSpec floors;
};

// A run's peak memory and its number of cases, for one GPU. Sums saturate.
struct ResourceNeeds {
  // All host memory, pinned included.
  uint64_t host_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t device_bytes = 0;
  uint64_t cases = 0;
  // The sum of the measurements' `bytes`, from which progress is estimated.
  uint64_t measured_bytes = 0;

  // Memory that is allocated at the same time as all that was added before.
  void AddMemory(MemoryKind kind, uint64_t bytes);
  void AddCases(uint64_t count, uint64_t bytes_each);
  // Adds a stage that runs afterwards, so memory is the larger of the two and cases add up.
  void AddStage(const ResourceNeeds& next);
};

struct PeerGpu {
  const v1::Device* device;
  Gpu* gpu;
  // Runs `allocate` with the calling thread, and so its memory, on that GPU's NUMA node.
  std::function<absl::Status(absl::FunctionRef<absl::Status()> allocate)> near;
};

// What an experiment runs with, on one GPU.
struct RunContext {
  Gpu& gpu;
  Host& host;
  Harness& harness;
  Reporter& reporter;
  // What the experiment adds to it is kept.
  v1::Device& device;
  // The run's other GPUs, for an experiment that uses them together.
  std::vector<PeerGpu> peers;
  // The user's files, or empty; and a place for temporary ones.
  std::string data_dir;
  std::string scratch_dir;
  // Optional: an error that fails the run, but only once everything is measured and explained.
  absl::Status late_error;

  // Sends on what was measured, unless that failed.
  absl::Status Report(const absl::StatusOr<Measurements>& measured) const {
    if (measured.ok()) reporter.Report(*measured);
    return measured.status();
  }
  absl::Status MeasureAndReport(const std::vector<Case>& cases, v1::Clock clock) const {
    return Report(harness.Measure(cases, clock));
  }
};

// Which GPUs a run uses if its spec names none. With kAllTogether, all are open at once.
enum class GpuUse { kFirstByDefault, kAllByDefault, kAllTogether };

// What an experiment adds if it gives verdicts. One GPU's error then does not stop the others.
struct Judging {
  // In the daemon, as the run starts: findings about the GPUs that it will not measure.
  std::vector<v1::Finding> (*take_census)(const v1::RunSpec& spec, const v1::Environment& probed,
                                          const v1::Environment& now);
  // In the worker, once all are measured: each suspect GPU is measured again, once.
  bool (*is_suspect)(const Evidence& evidence);
  absl::Status (*remeasure)(RunContext& context);
  // In place of `explain`, for a GPU with an error that is its own fault.
  void (*explain_fault)(const v1::Device& device, const v1::ErrorDetail& error, Findings& findings);
};

// A run's answer, from a function that answers for one GPU.
template <Answer (*kAnswer)(const GpuOutcome& gpu)>
Answer EachGpu(const v1::Run& run) {
  return AnswerForEachGpu(run, kAnswer);
}

// The experiment two_words defines `extern const Experiment kTwoWordsExperiment` in two_words/.
struct Experiment {
  v1::Experiment name;
  GpuUse gpu_use;
  // In the daemon: fills in the defaults of its own part of the spec, and refuses what cannot be
  // run. An error's message begins with the field's name, as those of spec_rules.h do.
  absl::Status (*resolve)(v1::RunSpec& spec, const SpecContext& context);
  // The rest take a resolved spec. The daemon checks these needs against its limits.
  ResourceNeeds (*needs)(const v1::RunSpec& spec, uint32_t gpus);
  // In the worker, once for each GPU: builds cases, has the harness measure them, and reports them.
  absl::Status (*run)(const v1::RunSpec& spec, RunContext& context);
  // Once for each GPU, after all have been measured: turns the measurements into findings.
  void (*explain)(const Evidence& evidence, Findings& findings);

  // Optional. In the daemon, after the last finding: sums the run up in two lines.
  Answer (*answer)(const v1::Run& run) = AnswerWithFirstFinding;
  // Optional.
  const Judging* judging = nullptr;
};

}  // namespace gpuferry
