#include "client/compare/compare.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "client/compare/drift.h"
#include "client/compare/evidence.h"
#include "common/base/text.h"
#include "common/model/cases.h"
#include "common/model/checks.h"
#include "common/model/labels.h"
#include "common/model/links.h"
#include "common/model/run.h"

namespace gpuferry {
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

v1::CaseChange ChangeOf(const v1::Measurement& before, const v1::Measurement& after,
                        double deviations, double threshold) {
  const double gain = std::log(before.median_seconds() / after.median_seconds());
  const double margin =
      deviations * std::hypot(RunToRunDeviation(before), RunToRunDeviation(after));
  v1::CaseChange change;
  change.set_gpu(after.gpu());
  change.set_name(DescribeCase(after));
  change.set_bytes(after.bytes());
  change.set_before_seconds(before.median_seconds());
  change.set_after_seconds(after.median_seconds());
  change.set_change(std::expm1(gain));
  change.set_change_low(std::expm1(gain - margin));
  change.set_change_high(std::expm1(gain + margin));
  change.set_outcome(OutcomeOf(gain, margin, threshold));
  return change;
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
  const auto note = [&](const std::string& what, const std::string& was, const std::string& is) {
    if (was == is || was.empty() || is.empty()) return;
    v1::Difference& difference = differences.emplace_back();
    difference.set_what(what);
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
    const std::string gpu = after.devices_size() > 1 ? fmt::format("gpu {} ", index) : "gpu ";
    for (const char* field : {"name", "uuid", "vbios_version", "numa_node", "placement",
                              "confidential_computing", "iommu_type"})
      note(gpu + field, FieldText(was, field), FieldText(is, field));
    note(gpu + "link", DescribeLink(was.link()), DescribeLink(is.link()));
    if (was.path_size() > 1 || is.path_size() > 1)
      note(gpu + "path", DescribePath(was), DescribePath(is));
  }
  return differences;
}

absl::StatusOr<v1::Comparison> Compare(const v1::Run& before, const v1::Run& after,
                                       double threshold) {
  if (before.simulated() != after.simulated()) return RefuseMixing();
  std::map<std::pair<uint32_t, std::string>, const v1::Measurement*> earlier;
  for (const v1::Measurement* m : FinalMeasurements(before.measurements())) {
    if (IsComparable(*m)) earlier[{m->gpu(), CaseKey(*m)}] = m;
  }
  const std::map<uint32_t, uint32_t> counterparts =
      Counterparts(before.environment(), after.environment());
  std::vector<std::pair<const v1::Measurement*, const v1::Measurement*>> pairs;
  size_t unmatched = 0;
  for (const v1::Measurement* measurement : FinalMeasurements(after.measurements())) {
    const v1::Measurement& m = *measurement;
    if (!IsComparable(m)) continue;
    const auto match = earlier.find(
        {counterparts.contains(m.gpu()) ? counterparts.at(m.gpu()) : m.gpu(), CaseKey(m)});
    if (match == earlier.end()) {
      ++unmatched;
    } else {
      pairs.emplace_back(match->second, &m);
      earlier.erase(match);
    }
  }
  v1::Comparison comparison;
  CompareEvidence(before, after, counterparts, comparison);
  if (pairs.empty() && comparison.doubts().empty() && comparison.new_failures().empty()) {
    return WithHint(BadInput("the two runs have no case in common"),
                    "size, memory, engine, call and clock must all agree; 'gpuferry run --spec "
                    "FILE' repeats a saved run");
  }
  comparison.set_regression(!comparison.new_failures().empty());
  comparison.set_before(before.id());
  comparison.set_after(after.id());
  comparison.set_simulated(after.simulated());
  comparison.set_threshold(threshold);
  comparison.set_unmatched_cases(static_cast<uint32_t>(unmatched + earlier.size()));
  const double deviations = AlarmThreshold(std::max<size_t>(1, pairs.size()));
  for (const auto& [was, is] : pairs) {
    v1::CaseChange& change = *comparison.add_cases() = ChangeOf(*was, *is, deviations, threshold);
    if (WasDisturbed(before, *was) || WasDisturbed(after, *is))
      change.set_outcome(v1::OUTCOME_DISTURBED);
    if (change.outcome() == v1::OUTCOME_SLOWER) comparison.set_regression(true);
  }
  if (const auto disturbed =
          std::ranges::count(comparison.cases(), v1::OUTCOME_DISTURBED, &v1::CaseChange::outcome)) {
    comparison.add_doubts(
        fmt::format("{} of {} ran beside other work", disturbed, Counted(pairs.size(), "case")));
  }
  for (const v1::Difference& difference : Differences(before.environment(), after.environment()))
    *comparison.add_differences() = difference;
  return comparison;
}

}  // namespace gpuferry
