#include <algorithm>

#include "lib/model/checks.h"
#include "server/daemon/health/health.h"

namespace gpuferry {
namespace {

bool ShowsOwnFault(const v1::CheckRecord& check) {
  if (check.verdict() != v1::VERDICT_FAIL) return false;
  if (check.likely_cause() == v1::CAUSE_GPU_MISSING) return DriverAnswered(check.environment());
  // That cause means that the daemon may not use the GPU's NUMA node, which is no fault of the GPU.
  return check.likely_cause() != v1::CAUSE_WRONG_NUMA_NODE;
}

bool ShowsThatItWorks(const v1::CheckRecord& check) {
  return check.verdict() == v1::VERDICT_PASS ||
         (check.verdict() == v1::VERDICT_WARN && IsEvidence(check) &&
          check.likely_cause() != v1::CAUSE_LINK_UNKNOWN);
}

// Behind a narrow hop that a virtual machine hides, a GPU never does better than that warning.
bool EndsFault(const v1::CheckRecord& check) {
  return check.verdict() == v1::VERDICT_PASS ||
         (ShowsThatItWorks(check) && check.likely_cause() == v1::CAUSE_PATH_HIDDEN);
}

void SetFromCheck(const v1::CheckRecord& check, v1::Fitness fitness, v1::GpuHealth& health) {
  health.set_fitness(fitness);
  health.clear_cause();
  if (check.has_likely_cause()) health.set_cause(check.likely_cause());
  health.set_run_id(check.run_id());
  *health.mutable_check_time() = check.time();
}

// The GPUs that were missing in the last check, and still are.
absl::StatusOr<std::vector<v1::GpuHealth>> JudgeMissingGpus(const v1::Environment& host,
                                                            uint32_t expect_gpus, Store& store) {
  ASSIGN_OR_RETURN(const std::vector<v1::CheckRecord> records,
                   store.MissingGpus(host.has_simulation()));
  std::vector<v1::GpuHealth> missing;
  for (const v1::CheckRecord& last : records) {
    const v1::Device& gone = last.environment().devices(0);
    const auto is_back = [&](const v1::Device& gpu) {
      return gpu.uuid() == gone.uuid() && !IsLost(gpu);
    };
    if (gone.uuid().empty()) {
      // With no PCI address either, only an expected count says that it exists. The count of one
      // request does not matter here.
      if (gone.has_pci_bus_id() || last.environment().gpu_count() + missing.size() < expect_gpus)
        missing.push_back(JudgeGpu(gone, {&last, 1}));
    } else if (std::ranges::none_of(host.devices(), is_back)) {
      ASSIGN_OR_RETURN(const std::vector<v1::CheckRecord> checks,
                       store.ChecksSincePass(gone.uuid()));
      missing.push_back(JudgeGpu(gone, checks));
    }
  }
  return missing;
}

// The GPUs that have gone since the last check, for example during a reboot.
absl::Status AddNewlyMissingGpus(const v1::Environment& host, uint32_t expect_gpus, Store& store,
                                 std::vector<v1::GpuHealth>& missing) {
  const auto add_suspect = [&](uint32_t index) {
    v1::GpuHealth& health = missing.emplace_back();
    health.set_index(index);
    health.set_fitness(v1::FITNESS_UNKNOWN);
    health.set_cause(v1::CAUSE_GPU_MISSING);
    health.set_suspect(DriverAnswered(host));
  };
  const auto is_known = [&](uint32_t index) {
    return std::ranges::count(missing, index, &v1::GpuHealth::index) > 0;
  };
  const std::vector<const v1::Device*> listed = AllDevices(host);
  for (const v1::Device* gpu : listed) {
    if (IsLost(*gpu) && !is_known(gpu->index())) add_suspect(gpu->index());
  }
  if (!host.has_gpu_count()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const v1::Environment last,
                   store.CheckedHost(Store::Which::kLatest, host.has_simulation()));
  // As in a check, each gets the next free number.
  for (auto index = static_cast<uint32_t>(listed.size());
       host.gpu_count() + missing.size() < std::max(expect_gpus, last.gpu_count()); ++index) {
    if (!is_known(index)) add_suspect(index);
  }
  return absl::OkStatus();
}

}  // namespace

bool DriverAnswered(const v1::Environment& host) {
  // The simulated driver has no version.
  return host.has_driver_version() || host.has_simulation() || host.gpu_count() > 0;
}

v1::GpuHealth JudgeGpu(const v1::Device& gpu, std::span<const v1::CheckRecord> checks) {
  v1::GpuHealth health;
  health.set_index(gpu.index());
  if (!gpu.uuid().empty()) health.set_uuid(gpu.uuid());
  health.set_fitness(v1::FITNESS_UNKNOWN);
  for (size_t i = checks.size(); i-- > 0;) {
    const v1::CheckRecord& check = checks[i];
    const bool unfit = health.fitness() == v1::FITNESS_UNFIT;
    if (ShowsOwnFault(check)) {
      // A missing GPU without a UUID has only its last record.
      const bool failed_before = gpu.uuid().empty() && check.has_bad_since_time();
      // Wrong data is its own proof, and is usually too rare to show twice in a row.
      const bool confirmed = unfit || health.suspect() || failed_before ||
                             check.likely_cause() == v1::CAUSE_WRONG_DATA;
      SetFromCheck(check, confirmed ? v1::FITNESS_UNFIT : v1::FITNESS_UNKNOWN, health);
      health.set_suspect(!confirmed);
    } else if (unfit && !EndsFault(check)) {
      continue;
    } else if (ShowsThatItWorks(check)) {
      SetFromCheck(check, v1::FITNESS_FIT, health);
      health.set_suspect(false);
    } else if (!health.suspect() &&
               (health.fitness() != v1::FITNESS_FIT || !check.beside_other_work())) {
      SetFromCheck(check, v1::FITNESS_UNKNOWN, health);
    }
  }
  return health;
}

absl::StatusOr<std::vector<v1::GpuHealth>> JudgeGpus(const v1::Environment& host,
                                                     uint32_t expect_gpus, Store& store) {
  std::vector<v1::GpuHealth> gpus;
  for (const v1::Device* gpu : AllDevices(host)) {
    if (IsHidden(*gpu) || IsLost(*gpu)) continue;
    ASSIGN_OR_RETURN(const std::vector<v1::CheckRecord> checks, store.ChecksSincePass(gpu->uuid()));
    v1::GpuHealth& health = gpus.emplace_back(JudgeGpu(*gpu, checks));
    if (gpu->has_problem() && health.fitness() == v1::FITNESS_FIT)
      health.set_fitness(v1::FITNESS_UNKNOWN);
  }
  ASSIGN_OR_RETURN(std::vector<v1::GpuHealth> missing, JudgeMissingGpus(host, expect_gpus, store));
  RETURN_IF_ERROR(AddNewlyMissingGpus(host, expect_gpus, store, missing));
  std::ranges::move(missing, std::back_inserter(gpus));
  std::ranges::stable_sort(gpus, {}, &v1::GpuHealth::index);
  return gpus;
}

}  // namespace gpuferry
