// A node's health, from its GPUs' records.
#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "lib/analysis/health/health.h"
#include "lib/base/text.h"
#include "lib/model/causes.h"
#include "lib/model/gpu_list.h"
#include "lib/model/health_summary.h"
#include "lib/model/links.h"
#include "lib/model/times.h"

namespace gpuferry::health {
namespace {

using GpuFilter = std::function<bool(const v1::GpuHealth&)>;

GpuFilter Is(v1::Fitness fitness) {
  return [fitness](const v1::GpuHealth& gpu) { return gpu.fitness() == fitness; };
}

bool IsStale(const google::protobuf::Timestamp& time, const Conditions& conditions) {
  const double age = absl::ToDoubleSeconds(conditions.now - absl::UnixEpoch()) - UnixSeconds(time);
  return age > conditions.stale_seconds || age < -kMostSkewSeconds;
}

// The worst cause among those GPUs, if any has one.
std::optional<Problem> WorstCause(const v1::Health& node, const GpuFilter& filter) {
  std::vector<v1::GpuHealth> gpus;
  std::ranges::copy_if(node.gpus(), std::back_inserter(gpus),
                       [&](const v1::GpuHealth& gpu) { return gpu.has_cause() && filter(gpu); });
  if (gpus.empty()) return std::nullopt;
  const v1::GpuHealth worst = std::ranges::min(gpus, {}, Urgency);
  Problem problem{.words = std::string(SummaryOf(worst.cause()).words),
                  .remedy = RemedyFor(worst),
                  .worst = worst};
  for (const v1::GpuHealth& gpu : gpus) {
    if (gpu.cause() == worst.cause()) problem.gpus.insert(gpu.index());
  }
  return problem;
}

// Why a node with no confirmed fault is not known to be fit. Nothing if it is.
std::optional<Problem> WhyUnknown(const v1::Health& node, const std::set<uint32_t>& unusable,
                                  const std::set<uint32_t>& inconclusive,
                                  const Conditions& conditions) {
  constexpr std::string_view kSeeDevices = "see 'gpuferry devices'";
  if (!conditions.trouble.empty()) return Problem{conditions.trouble, kSeeDevices};
  if (std::optional<Problem> problem = WorstCause(node, [](const v1::GpuHealth& gpu) {
        return gpu.fitness() == v1::FITNESS_UNKNOWN && gpu.needs_action();
      }))
    return problem;
  if (node.gpus().empty()) return Problem{"no usable GPU", kSeeDevices};
  if (!unusable.empty()) return Problem{"cannot be used", kSeeDevices, unusable};
  Problem unchecked{"no recent check", "run 'gpuferry check'"};
  for (const v1::GpuHealth& gpu : node.gpus()) {
    if (gpu.fitness() != v1::FITNESS_UNKNOWN) continue;
    unchecked.gpus.insert(gpu.index());
    if (gpu.has_cleared() && !gpu.has_check_time()) unchecked.words = "no check since the clearing";
  }
  if (!inconclusive.empty() && inconclusive == unchecked.gpus)
    return Problem{"slow, maybe from other work", "see 'gpuferry history'", inconclusive};
  return unchecked.gpus.empty() ? std::nullopt : std::optional(unchecked);
}

void Summarise(const std::optional<Problem>& problem, v1::Health& node) {
  if (!problem) {
    node.set_summary(HealthSummary(node.fitness(), node.simulated(),
                                   Counted(node.gpus_size(), "GPU") + " passed"));
    return;
  }
  std::string why = problem->words;
  std::string_view remedy = problem->remedy;
  if (!problem->gpus.empty()) why += fmt::format(" ({})", GpusInWords(problem->gpus));
  if (const std::optional<v1::GpuHealth>& worst = problem->worst) {
    node.set_cause(worst->cause());
    if (worst->suspect()) {
      why = "not confirmed yet: " + why;
      remedy = "check again";
    }
    if (worst->has_narrow_link()) {
      why += fmt::format(" to {} under load", DescribeLink(worst->narrow_link()));
      remedy = "check when idle";
    }
    if (node.fitness() == v1::FITNESS_FIT) why = "warning: " + why;
    const auto others = std::ranges::count_if(node.gpus(), [&](const v1::GpuHealth& gpu) {
      return gpu.needs_action() && gpu.cause() != worst->cause();
    });
    if (others > 0) why += fmt::format(", and {} with other causes", others);
  }
  node.set_summary(HealthSummary(node.fitness(), node.simulated(), why, remedy));
}

}  // namespace

v1::GpuHealth HealthOf(const GpuRecord& record) {
  v1::GpuHealth health = record.health();
  health.set_index(record.device().index());
  health.set_name(record.device().name());
  if (!record.device().uuid().empty()) health.set_uuid(record.device().uuid());
  if (record.has_last_check()) health.set_verdict(record.last_check().verdict());
  return health;
}

std::vector<v1::GpuHealth> UnfitGpus(const Records& records) {
  std::vector<v1::GpuHealth> unfit;
  for (const GpuRecord& record : records) {
    if (record.presence() != stored::v1::PRESENCE_GONE && Is(v1::FITNESS_UNFIT)(record.health()))
      unfit.push_back(HealthOf(record));
  }
  std::ranges::sort(unfit, {}, &v1::GpuHealth::index);
  return unfit;
}

Node JudgeNode(const Records& records, const Conditions& conditions) {
  v1::Health node;
  node.set_simulated(conditions.simulated);
  std::set<uint32_t> unusable;
  std::set<uint32_t> inconclusive;
  for (const GpuRecord& record : records) {
    v1::GpuHealth gpu = HealthOf(record);
    if (record.presence() == stored::v1::PRESENCE_GONE) {
      if (gpu.has_cleared()) *node.add_removed_gpus() = gpu;
      continue;
    }
    // Jobs may still use a GPU that is hidden from the daemon, so hiding one ends no fault.
    if (record.presence() == stored::v1::PRESENCE_EXCLUDED &&
        (!gpu.needs_action() || gpu.fitness() == v1::FITNESS_FIT))
      continue;
    if (record.presence() == stored::v1::PRESENCE_UNUSABLE) unusable.insert(gpu.index());
    if (gpu.fitness() == v1::FITNESS_FIT) {
      // Its check says nothing of a GPU that is out of reach now.
      if (!conditions.trouble.empty() || unusable.contains(gpu.index())) gpu.clear_check_time();
      if (!gpu.has_check_time() || IsStale(gpu.check_time(), conditions))
        gpu.set_fitness(v1::FITNESS_UNKNOWN);
    }
    if (gpu.fitness() == v1::FITNESS_UNKNOWN && record.last_check().beside_other_work() &&
        !IsStale(record.last_check().time(), conditions))
      inconclusive.insert(gpu.index());
    if (gpu.needs_action() &&
        (!node.has_bad_since_time() || gpu.spell().start_time() < node.bad_since_time()))
      *node.mutable_bad_since_time() = gpu.spell().start_time();
    *node.add_gpus() = gpu;
  }
  std::ranges::stable_sort(*node.mutable_gpus(), {}, &v1::GpuHealth::index);

  std::optional<Problem> problem = WorstCause(node, Is(v1::FITNESS_UNFIT));
  node.set_fitness(v1::FITNESS_UNFIT);
  if (!problem) {
    problem = WhyUnknown(node, unusable, inconclusive, conditions);
    node.set_fitness(problem ? v1::FITNESS_UNKNOWN : v1::FITNESS_FIT);
  }
  if (!problem) problem = WorstCause(node, Is(v1::FITNESS_FIT));
  Summarise(problem, node);
  if (node.has_bad_since_time()) problem = WorstCause(node, &v1::GpuHealth::needs_action);
  return {node, problem};
}

}  // namespace gpuferry::health
