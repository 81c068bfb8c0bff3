// Turns a request into a spec that can run here, or refuses it by field and limit.
#pragma once

#include <optional>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/units.h"
#include "server/experiments/core/experiment.h"
#include "server/machine/host/host_facts.h"

namespace gpuferry {

struct Limits {
  // Unset: half of the host's or the cgroup's memory; the host limit; all of the GPU's memory.
  std::optional<uint64_t> host_bytes;
  std::optional<uint64_t> pinned_bytes;
  std::optional<uint64_t> device_bytes;
  uint64_t cases = 10'000;
  double run_seconds = 3600;
  uint64_t queued_runs = 64;
  uint64_t request_bytes = kMiB;
};

// What the daemon lets runs do.
struct Policy {
  Limits limits;
  HostFacts host;
  std::string data_dir;
  v1::CheckSpec floors;
};

struct Admitted {
  // With every default filled in, and the GPUs by number.
  v1::RunSpec spec;
  std::vector<v1::Device> devices;
  ResourceNeeds needs;
};

// The second time, a check goes on without any of its GPUs that have become unusable.
enum class Admission { kFirst, kAgain };

// A check is admitted even if every GPU is lost, so that it can record the loss.
absl::StatusOr<Admitted> Admit(const v1::RunSpec& request, const worker::v1::Inventory& inventory,
                               const Policy& policy, Admission admission = Admission::kFirst);

}  // namespace gpuferry
