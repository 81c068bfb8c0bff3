#include "lib/analysis/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "lib/analysis/compare/statistics.h"
#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/labels.h"
#include "lib/model/links.h"

namespace gpuferry::compare {
namespace {

// Each GPU of `after` with its counterpart: the same card if it is there, else the one in its
// place.
std::map<uint32_t, uint32_t> Counterparts(const v1::Environment& before,
                                          const v1::Environment& after) {
  std::map<uint32_t, uint32_t> pairs;
  for (const v1::Device& device : after.devices()) {
    auto same = std::ranges::find(before.devices(), device.uuid(), &v1::Device::uuid);
    if (device.uuid().empty() || same == before.devices().end())
      same = std::ranges::find(before.devices(), device.index(), &v1::Device::index);
    if (same == before.devices().end() && before.devices_size() == 1 && after.devices_size() == 1)
      same = before.devices().begin();
    if (same != before.devices().end()) pairs[device.index()] = same->index();
  }
  return pairs;
}

double DeviationOf(const v1::Measurement& before, const v1::Measurement& after) {
  return std::hypot(RunToRunDeviation(before), RunToRunDeviation(after));
}

v1::CaseChange ChangeOf(const v1::Measurement& before, const v1::Measurement& after,
                        double deviations, double threshold) {
  const bool per_job = DifferInJobs(before, after);
  const double was = before.median_seconds() / (per_job ? before.jobs() : 1);
  const double is = after.median_seconds() / (per_job ? after.jobs() : 1);
  const double gain = std::log(was / is);
  const double margin = deviations * DeviationOf(before, after);
  v1::CaseChange change;
  change.set_gpu(after.gpu());
  change.set_name(DescribeAcrossCounts(before, after));
  change.set_bytes(after.bytes() / (per_job ? after.jobs() : 1));
  change.set_before_seconds(was);
  change.set_after_seconds(is);
  change.set_change(std::expm1(gain));
  change.set_change_low(std::expm1(gain - margin));
  change.set_change_high(std::expm1(gain + margin));
  change.set_outcome(OutcomeOf(gain, margin, threshold));
  return change;
}

using Cases = std::vector<const v1::Measurement*>;
using Pairs = std::vector<std::pair<const v1::Measurement*, const v1::Measurement*>>;

Cases ComparableCases(const v1::Run& run) {
  Cases cases = FinalMeasurements(run.measurements());
  std::erase_if(cases, [](const v1::Measurement* m) { return !IsComparable(*m); });
  return cases;
}

// Moves the cases that agree in `key` from both lists to `pairs`. Several with one key are paired
// in their order.
void TakePairs(std::string (*key)(const v1::Measurement&),
               const std::map<uint32_t, uint32_t>& counterparts, Cases& earlier, Cases& later,
               Pairs& pairs) {
  std::multimap<std::pair<uint32_t, std::string>, const v1::Measurement**> waiting;
  for (const v1::Measurement*& m : earlier) waiting.emplace(std::pair(m->gpu(), key(*m)), &m);
  for (const v1::Measurement*& m : later) {
    const uint32_t gpu = counterparts.contains(m->gpu()) ? counterparts.at(m->gpu()) : m->gpu();
    const auto [match, end] = waiting.equal_range({gpu, key(*m)});
    if (match == end) continue;
    pairs.emplace_back(std::exchange(*match->second, nullptr), std::exchange(m, nullptr));
    waiting.erase(match);
  }
  std::erase(earlier, nullptr);
  std::erase(later, nullptr);
}

// A host's GPUs drift together, so their mean in one case is judged as one GPU alone would be.
void MarkInconclusive(const Pairs& pairs, v1::Comparison& comparison) {
  struct Total {
    double gain = 0;
    double deviation = 0;
    size_t gpus = 0;
  };
  std::map<std::string, Total> totals;
  std::vector<std::pair<v1::CaseChange*, double>> judged;
  for (size_t i = 0; i < pairs.size(); ++i) {
    v1::CaseChange& change = *comparison.mutable_cases(static_cast<int>(i));
    if (change.outcome() != v1::OUTCOME_SAME) continue;
    judged.emplace_back(&change, DeviationOf(*pairs[i].first, *pairs[i].second));
    Total& total = totals[change.name()];
    total = {total.gain + std::log1p(change.change()), total.deviation + judged.back().second,
             total.gpus + 1};
  }
  double largest = 0;
  std::string doubt;
  for (const auto& [change, deviation] : judged) {
    const Total& all = totals[change->name()];
    const auto gpus = static_cast<double>(all.gpus);
    const double gain = std::log1p(change->change());
    if (change->change() > -comparison.threshold() ||
        !(IsBeyondNoise(gain, deviation, comparison.threshold(), all.gpus) ||
          IsBeyondNoise(all.gain / gpus, all.deviation / gpus, comparison.threshold(), 1)))
      continue;
    change->set_outcome(v1::OUTCOME_INCONCLUSIVE);
    // Beside a proven loss, it is most likely the same one.
    if (gain >= largest || comparison.regression()) continue;
    largest = gain;
    doubt = UnprovenLoss(change->name(), change->change(), fmt::format("GPU {}", change->gpu()));
    comparison.set_hosts_to_settle(
        HostsToProve(gain, deviation, AlarmThreshold(2 * totals.size())));
  }
  if (!doubt.empty()) comparison.add_doubts(doubt);
}

}  // namespace

bool ShareGpu(const v1::Environment& a, const v1::Environment& b) {
  const std::vector<const v1::Device*> others = AllDevices(b);
  return std::ranges::any_of(AllDevices(a), [&](const v1::Device* gpu) {
    return !gpu->uuid().empty() && std::ranges::count(others, gpu->uuid(), &v1::Device::uuid) > 0;
  });
}

v1::Outcome OutcomeOf(double gain, double margin, double threshold) {
  if (std::abs(gain) <= margin || std::abs(std::expm1(gain)) < threshold) return v1::OUTCOME_SAME;
  return gain < 0 ? v1::OUTCOME_SLOWER : v1::OUTCOME_FASTER;
}

bool IsBeyondNoise(double gain, double deviation, double threshold, size_t among) {
  constexpr double kDeviations = 2;
  // Chance does not do this even to one GPU among many, since the drift that is allowed is
  // generous.
  constexpr double kLargeLoss = 0.4;
  const double loss = -std::expm1(gain);
  if (loss < threshold || -gain < kDeviations * deviation) return false;
  return among == 1 || loss >= kLargeLoss || -gain >= AlarmThreshold(among) * deviation;
}

std::string UnprovenLoss(const std::string& case_name, double change, const std::string& where) {
  return fmt::format("{} lost {:.1f}% on {}, which is unusual but could be noise", case_name,
                     -100 * change, where);
}

absl::Status RefuseOrder(const std::string& what) {
  return WithHint(BadInput("the second run of {} is older than the first, so a loss would read as "
                           "a gain",
                           what),
                  "name the earlier one first; or, if this order is meant, pass --any-order");
}

absl::Status RefuseMixing() {
  return BadInput("simulated results are never compared with real ones");
}

bool IsComparable(const v1::Measurement& measurement) {
  // Every replay has the same set-up case, whatever its program.
  const bool replay_setup =
      measurement.experiment() == v1::EXPERIMENT_REPLAY && measurement.has_phase();
  return IsMeasured(measurement) && std::isfinite(measurement.median_seconds()) && !replay_setup &&
         measurement.tuning() != v1::TUNING_TRIAL;
}

std::vector<v1::Difference> Differences(const v1::Environment& before,
                                        const v1::Environment& after) {
  std::vector<v1::Difference> differences;
  const auto note = [&](const std::string& what, const std::string& was, const std::string& is,
                        std::optional<uint32_t> gpu = std::nullopt) {
    if (was == is || was.empty() || is.empty()) return;
    v1::Difference& difference = differences.emplace_back();
    difference.set_what(gpu ? "gpu " + what : what);
    if (gpu && after.devices_size() > 1) {
      difference.set_what(fmt::format("gpu {} {}", *gpu, what));
      difference.set_gpu(*gpu);
      difference.set_gpu_fact(what);
    }
    difference.set_before(was);
    difference.set_after(is);
  };
  for (const char* field : {"host", "cpu", "kernel", "driver_version", "cuda_version",
                            "gpuferry_version", "simulation"})
    note(field, FieldText(before, field), FieldText(after, field));
  if (before.cpu_threads() > 0 && after.cpu_threads() > 0)
    note("cpu_threads", FieldText(before, "cpu_threads"), FieldText(after, "cpu_threads"));
  note("labels", LabelsInWords(before.labels()), LabelsInWords(after.labels()));
  for (const auto& [index, earlier] : Counterparts(before, after)) {
    const v1::Device& was = *std::ranges::find(before.devices(), earlier, &v1::Device::index);
    const v1::Device& is = *std::ranges::find(after.devices(), index, &v1::Device::index);
    for (const char* field : {"name", "uuid", "vbios_version", "numa_node", "placement",
                              "confidential_computing", "iommu_type"})
      note(field, FieldText(was, field), FieldText(is, field), index);
    note("link", DescribeLink(was.link()), DescribeLink(is.link()), index);
    if (was.path_size() > 1 || is.path_size() > 1)
      note("path", DescribePath(was), DescribePath(is), index);
  }
  return differences;
}

absl::StatusOr<v1::Comparison> Compare(const v1::Run& before, const v1::Run& after,
                                       double threshold) {
  if (before.simulated() != after.simulated()) return RefuseMixing();
  const std::map<uint32_t, uint32_t> counterparts =
      Counterparts(before.environment(), after.environment());
  Cases earlier = ComparableCases(before);
  Cases later = ComparableCases(after);
  Pairs pairs;
  for (const auto key : {CaseKey, KeyWithoutCounts})
    TakePairs(key, counterparts, earlier, later, pairs);
  v1::Comparison comparison;
  CompareEvidence(before, after, counterparts, comparison);
  for (const v1::Finding& each : comparison.new_failure_findings())
    comparison.add_new_failures(each.message());
  for (const v1::Finding& each : comparison.lasting_failure_findings())
    comparison.add_lasting_failures(each.message());
  for (const v1::Finding& each : comparison.new_warning_findings())
    comparison.add_new_warnings(each.message());
  if (pairs.empty() && comparison.doubts().empty() && comparison.new_failures().empty()) {
    return WithHint(
        BadInput("the two runs have no case in common"),
        "all but the streams and jobs must agree, such as size, shape, memory and call; "
        "'gpuferry run --spec FILE' repeats a saved run");
  }
  comparison.set_regression(!comparison.new_failures().empty());
  comparison.set_before(before.id());
  comparison.set_after(after.id());
  comparison.set_simulated(after.simulated());
  comparison.set_threshold(threshold);
  comparison.set_unmatched_cases(static_cast<uint32_t>(later.size() + earlier.size()));
  const double deviations = AlarmThreshold(std::max<size_t>(1, pairs.size()));
  for (const auto& [was, is] : pairs) {
    v1::CaseChange& change = *comparison.add_cases() = ChangeOf(*was, *is, deviations, threshold);
    if (WasDisturbed(before, *was) || WasDisturbed(after, *is))
      change.set_outcome(v1::OUTCOME_DISTURBED);
    if (change.outcome() == v1::OUTCOME_SLOWER) comparison.set_regression(true);
  }
  MarkInconclusive(pairs, comparison);
  if (const auto disturbed =
          std::ranges::count(comparison.cases(), v1::OUTCOME_DISTURBED, &v1::CaseChange::outcome)) {
    comparison.add_doubts(
        fmt::format("{} of {} ran beside other work", disturbed, Counted(pairs.size(), "case")));
  }
  for (const v1::Difference& difference : CountDifferences(before.spec(), after.spec()))
    *comparison.add_differences() = difference;
  for (const v1::Difference& difference : Differences(before.environment(), after.environment()))
    *comparison.add_differences() = difference;
  return comparison;
}

}  // namespace gpuferry::compare
