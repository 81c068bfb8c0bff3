#include <absl/time/clock.h>

#include <algorithm>
#include <functional>

#include "lib/base/text.h"
#include "lib/model/causes.h"
#include "lib/model/gpu_list.h"
#include "lib/model/health_summary.h"
#include "lib/model/names.h"
#include "lib/model/times.h"
#include "server/daemon/health/health.h"

namespace gpuferry {
namespace {

using GpuFilter = std::function<bool(const v1::GpuHealth&)>;

std::set<uint32_t> Matching(const v1::Health& health, const GpuFilter& filter) {
  std::set<uint32_t> gpus;
  for (const v1::GpuHealth& gpu : health.gpus()) {
    if (filter(gpu)) gpus.insert(gpu.index());
  }
  return gpus;
}

GpuFilter Is(v1::Fitness fitness) {
  return [fitness](const v1::GpuHealth& gpu) { return gpu.fitness() == fitness; };
}

bool IsStale(const v1::GpuHealth& gpu, const HealthConditions& conditions) {
  const absl::Time checked = absl::FromUnixSeconds(gpu.check_time().seconds()) +
                             absl::Nanoseconds(gpu.check_time().nanos());
  const double age = absl::ToDoubleSeconds(conditions.now - checked);
  return gpu.has_check_time() && (age > conditions.stale_seconds || age < -kMostSkewSeconds);
}

void Conclude(v1::Health& health, v1::Fitness fitness, std::string_view why,
              std::string_view remedy = "") {
  health.set_fitness(fitness);
  health.set_summary(HealthSummary(fitness, health.simulated(), why, remedy));
}

// Concludes with the worst cause among those GPUs. False if none has a cause.
bool ConcludeByCause(v1::Health& health, v1::Fitness fitness, const GpuFilter& filter,
                     std::string_view preface = "") {
  for (const v1::GpuHealth& gpu : health.gpus()) {
    if (filter(gpu) && gpu.has_cause() &&
        (!health.has_cause() || SeverityRank(gpu.cause()) < SeverityRank(health.cause())))
      health.set_cause(gpu.cause());
  }
  if (!health.has_cause()) return false;
  const std::set<uint32_t> worst = Matching(health, [&](const v1::GpuHealth& gpu) {
    return filter(gpu) && gpu.cause() == health.cause();
  });
  const size_t others = Matching(health, filter).size() - worst.size();
  const CauseSummary& cause = SummaryOf(health.cause());
  Conclude(health, fitness,
           fmt::format("{}{} ({}){}", preface, cause.words, GpusInWords(worst),
                       others > 0 ? fmt::format(", and {} with other causes", others) : ""),
           preface.empty() ? cause.remedy : "");
  return true;
}

// Why a node with no confirmed fault is not known to be fit. False if it is.
bool ConcludeUnknown(v1::Health& health, const worker::v1::Inventory& inventory,
                     const HealthConditions& conditions) {
  const auto unknown = [&](std::string_view why, std::string_view remedy) {
    Conclude(health, v1::FITNESS_UNKNOWN, why, remedy);
    return true;
  };
  constexpr std::string_view kSeeDevices = "see 'gpuferry devices'";
  if (conditions.history > v1::HISTORY_STATE_INCOMPLETE)
    return unknown("the history is " + NameOf(conditions.history), kSeeDevices);
  if (ConcludeByCause(health, v1::FITNESS_UNKNOWN, &v1::GpuHealth::suspect, "not confirmed yet: "))
    return true;
  if (inventory.has_problem() || health.gpus().empty())
    return unknown("no usable GPU", kSeeDevices);

  const std::set<uint32_t> unusable = Matching(health, [&](const v1::GpuHealth& gpu) {
    return std::ranges::any_of(inventory.environment().devices(), [&](const v1::Device& device) {
      return device.index() == gpu.index() && device.has_problem();
    });
  });
  if (!unusable.empty()) return unknown(GpusInWords(unusable) + " cannot be used", kSeeDevices);
  const std::set<uint32_t> unchecked = Matching(health, [&](const v1::GpuHealth& gpu) {
    return !gpu.has_check_time() || IsStale(gpu, conditions);
  });
  if (!unchecked.empty()) {
    return unknown(fmt::format("no recent check of {}", GpusInWords(unchecked)),
                   "run 'gpuferry check'");
  }
  if (Matching(health, Is(v1::FITNESS_UNKNOWN)).empty()) return false;
  return ConcludeByCause(health, v1::FITNESS_UNKNOWN, Is(v1::FITNESS_UNKNOWN)) ||
         unknown("the last check gave no verdict", "run 'gpuferry check'");
}

}  // namespace

v1::Health JudgeNode(const worker::v1::Inventory& inventory,
                     const absl::StatusOr<std::vector<v1::GpuHealth>>& gpus,
                     const HealthConditions& conditions) {
  v1::Health health;
  health.set_host(inventory.environment().host());
  health.set_simulated(inventory.environment().has_simulation());
  if (!gpus.ok()) {
    Conclude(health, v1::FITNESS_UNKNOWN, "the history cannot be read", "see 'gpuferry history'");
    return health;
  }
  for (v1::GpuHealth gpu : *gpus) {
    if (gpu.fitness() == v1::FITNESS_FIT && IsStale(gpu, conditions))
      gpu.set_fitness(v1::FITNESS_UNKNOWN);
    *health.add_gpus() = gpu;
  }
  if (ConcludeByCause(health, v1::FITNESS_UNFIT, Is(v1::FITNESS_UNFIT)) ||
      ConcludeUnknown(health, inventory, conditions) ||
      ConcludeByCause(health, v1::FITNESS_FIT, &v1::GpuHealth::has_cause, "warning: ")) {
    return health;
  }
  Conclude(health, v1::FITNESS_FIT, Counted(health.gpus_size(), "GPU") + " passed");
  return health;
}

v1::Health CurrentHealth(const worker::v1::Inventory& inventory, const HealthPolicy& policy,
                         Store& store) {
  const auto gpus = JudgeGpus(inventory.environment(), policy.expect_gpus, store);
  return JudgeNode(inventory, gpus, {absl::Now(), policy.stale_seconds, store.status().state()});
}

}  // namespace gpuferry
