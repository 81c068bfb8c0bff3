// What an experiment defines, and what it is given to work with.
#pragma once

#include <string>
#include <vector>

#include "gpuferry/v1/environment.pb.h"
#include "gpuferry/v1/spec.pb.h"
#include "server/experiments/core/evidence.h"
#include "server/experiments/harness/harness.h"

namespace gpuferry {

// What a spec is resolved against.
struct Site {
  // How many GPUs the run uses.
  uint32_t gpus = 1;
  // Empty if the daemon offers no files.
  std::string data_dir;
  // The daemon's own floors for a check.
  v1::CheckSpec floors;
};

// The most that a run holds at once, and how much it measures, for one GPU. Sums saturate.
struct Needs {
  // All host memory, pinned included.
  uint64_t host_bytes = 0;
  uint64_t pinned_bytes = 0;
  uint64_t device_bytes = 0;
  uint64_t cases = 0;
  // The sum of the measurements' `bytes`, from which progress is estimated.
  uint64_t measured_bytes = 0;

  void Hold(MemoryKind kind, uint64_t bytes);
  void Measure(uint64_t count, uint64_t bytes_each);
  // For parts that run one after the other.
  void Then(const Needs& next);
};

struct OpenGpu {
  const v1::Device* device;
  Gpu* gpu;
};

struct Bench {
  Gpu& gpu;
  Host& host;
  Harness& harness;
  Reporter& reporter;
  const v1::Device& device;
  // The run's other GPUs, for an experiment that uses them together.
  std::vector<OpenGpu> peers;
  std::string data_dir;
  std::string scratch_dir;

  absl::Status MeasureAndReport(const std::vector<Case>& cases, v1::Clock clock) const;
};

enum class GpuUse { kFirstByDefault, kAllByDefault, kAllTogether };

// Each experiment NAME defines `extern const Experiment kNameExperiment` in its own folder.
struct Experiment {
  v1::Experiment name;
  GpuUse gpu_use;
  // Fills in the defaults of its own part of the spec, and refuses what cannot be run.
  absl::Status (*resolve)(v1::RunSpec& spec, const Site& site);
  // The rest take a resolved spec.
  Needs (*needs)(const v1::RunSpec& spec, uint32_t gpus);
  absl::Status (*run)(const v1::RunSpec& spec, Bench& bench);
  void (*explain)(const Evidence& evidence, Findings& findings);

  // Optional. The daemon calls it as the run starts, for every GPU of the host, usable or not.
  void (*explain_inventory)(const v1::Device& device, Findings& findings) = nullptr;
  // Whether `explain` needs Evidence::reference.
  bool uses_reference_check = false;
};

}  // namespace gpuferry
