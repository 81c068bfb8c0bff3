#include <algorithm>
#include <cmath>

#include "lib/analysis/compare/compare.h"
#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/members.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/links.h"

namespace gpuferry::fleet {
namespace {

// The best link that every hop above the GPU is wired for.
const v1::Link& WiredLink(const v1::Device& device) {
  const v1::Link* wired = &device.max_link();
  for (const v1::Hop& hop : device.path()) {
    if (RawBytesPerSecond(hop.max_link()).value_or(INFINITY) <
        RawBytesPerSecond(*wired).value_or(INFINITY))
      wired = &hop.max_link();
  }
  return *wired;
}

// What most of the cohort's machines are made of.
std::string HardwareOf(const Cohort& cohort) {
  std::map<std::string, size_t> counts;
  for (const FleetGpu* member : cohort.members) {
    const v1::Environment& host = member->host->run().environment();
    ++counts[fmt::format("{}\n{}\n{}\n{}\n{}\n{}", cohort.model,
                         DescribeLink(WiredLink(*member->device)),
                         member->device->confidential_computing(), host.gpu_count(), host.cpu(),
                         host.cpu_threads())];
  }
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

class Groups {
 public:
  Groups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
         v1::FleetReport& report)
      : fleet_(fleet), cohorts_(members.cohorts), headline_(headline), report_(report) {
    // Half of the chance of a false alarm goes to the headline case, and the other cases share the
    // rest.
    // Any cohort could have come out as the slower of any pair.
    const size_t count = std::max<size_t>(cohorts_.size(), 2);
    const size_t tests = 2 * count * (count - 1);
    deviations_ = compare::AlarmThreshold(tests * fleet.cases.size());
    headline_deviations_ = compare::AlarmThreshold(tests);
    for (const Cohort& cohort : cohorts_) {
      if (cohort.group == report.reference()) {
        if (references_.empty()) largest_reference_ = &cohort;
        references_[cohort.model] = &cohort;
      }
      for (const auto& [number, figures] : cohort.cases)
        estimates_[&cohort].emplace(number, SamplesOf(figures));
    }
  }

  void Summarise() {
    for (const Cohort& cohort : cohorts_) {
      const Cohort* reference = ReferenceFor(cohort);
      for (const auto& [number, figures] : cohort.cases) {
        v1::GroupCase& summary = *report_.add_cases() = Describe(cohort, number);
        const auto contrast = reference == nullptr ? std::nullopt : Set(cohort, *reference, number);
        if (!contrast) continue;
        summary.set_relative_speed(std::exp(contrast->gain));
        summary.set_relative_speed_low(std::exp(contrast->gain - contrast->margin));
        summary.set_relative_speed_high(std::exp(contrast->gain + contrast->margin));
        summary.set_outcome(contrast->outcome);
      }
    }
  }

  void FindSlowGroups() {
    std::map<std::string, std::vector<const Cohort*>> alike;
    for (const Cohort& cohort : cohorts_) {
      if (cohort.cases.contains(headline_)) alike[HardwareOf(cohort)].push_back(&cohort);
    }
    for (const auto& [hardware, cohorts] : alike) {
      // The one that is most surely fast, so that a lucky single host does not become the measure.
      const Cohort* fastest = std::ranges::min(cohorts, {}, [&](const Cohort* cohort) {
        const compare::Estimate& time = estimates_[cohort].at(headline_);
        return time.centre + time.error;
      });
      for (const Cohort* cohort : cohorts) AddIfSlower(*cohort, *fastest);
    }
    std::ranges::stable_sort(*report_.mutable_slow_groups(), {}, &v1::SlowGroup::relative_speed);
  }

 private:
  struct Contrast {
    double gain;
    double margin;
    v1::Outcome outcome;
  };

  // The reference group's GPUs of the same model, or else its most numerous. Null within that
  // group.
  const Cohort* ReferenceFor(const Cohort& cohort) const {
    if (cohort.group == report_.reference()) return nullptr;
    const auto same = references_.find(cohort.model);
    return same == references_.end() ? largest_reference_ : same->second;
  }

  std::optional<Contrast> Set(const Cohort& cohort, const Cohort& against, uint32_t number) {
    if (!against.cases.contains(number)) return std::nullopt;
    const compare::Estimate& own = estimates_[&cohort].at(number);
    const compare::Estimate& other = estimates_[&against].at(number);
    const double gain = other.centre - own.centre;
    const double margin = (number == headline_ ? headline_deviations_ : deviations_) *
                          std::hypot(own.error, other.error);
    return Contrast{gain, margin, compare::OutcomeOf(gain, margin, report_.threshold())};
  }

  v1::GroupCase Describe(const Cohort& cohort, uint32_t number) const {
    const v1::Measurement& example = fleet_.cases[number];
    const compare::Spread spread(SamplesOf(cohort.cases.at(number)));
    v1::GroupCase summary;
    summary.set_group(cohort.group);
    summary.set_model(cohort.model);
    summary.set_name(DescribeCase(example));
    summary.set_bytes(example.bytes());
    if (example.has_direction() && !example.has_copies() && !DependsOnPosition(example)) {
      summary.set_sweep(summary.name().substr(
          0, summary.name().size() - FormatBytes(example.bytes()).size() - 1));
    }
    summary.set_gpus(static_cast<uint32_t>(spread.count));
    summary.set_median_seconds(std::exp(spread.centre));
    summary.set_bytes_per_second(static_cast<double>(example.bytes()) / summary.median_seconds());
    summary.set_spread(spread.observed);
    return summary;
  }

  void AddIfSlower(const Cohort& cohort, const Cohort& fastest) {
    std::optional<std::tuple<bool, double, uint32_t>> worst;
    for (const auto& [number, figures] : cohort.cases) {
      const std::optional<Contrast> contrast = Set(cohort, fastest, number);
      if (!contrast || contrast->outcome != v1::OUTCOME_SLOWER) continue;
      const std::tuple candidate(number != headline_, contrast->gain, number);
      worst = std::min(worst.value_or(candidate), candidate);
    }
    if (!worst) return;
    v1::SlowGroup& slow = *report_.add_slow_groups();
    slow.set_group(cohort.group);
    slow.set_faster_group(fastest.group);
    slow.set_model(cohort.model);
    slow.set_name(DescribeCase(fleet_.cases[std::get<2>(*worst)]));
    slow.set_relative_speed(std::exp(std::get<1>(*worst)));
  }

  const FleetDigest& fleet_;
  const std::vector<Cohort>& cohorts_;
  uint32_t headline_;
  v1::FleetReport& report_;
  // The reference group's cohorts, by model.
  std::map<std::string_view, const Cohort*> references_;
  const Cohort* largest_reference_ = nullptr;
  double deviations_ = 0;
  double headline_deviations_ = 0;
  std::map<const Cohort*, std::map<uint32_t, compare::Estimate>> estimates_;
};

}  // namespace

void CompareGroups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
                   v1::FleetReport& report) {
  Groups groups(fleet, members, headline, report);
  groups.Summarise();
  groups.FindSlowGroups();
}

}  // namespace gpuferry::fleet
