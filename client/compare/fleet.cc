#include "client/compare/fleet.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>

#include "client/compare/compare.h"
#include "client/compare/drift.h"
#include "client/compare/evidence.h"
#include "client/experiments/view.h"
#include "common/base/text.h"
#include "common/model/cases.h"
#include "common/model/checks.h"
#include "common/model/names.h"
#include "common/model/times.h"

namespace gpuferry {
namespace {

constexpr size_t kFewestForOutliers = 3;
// Turns a median absolute deviation into a standard deviation.
constexpr double kDeviationsPerMad = 1.4826;

struct Member {
  v1::FleetRow row;
  // How far below its group it is in its worst case, in standard deviations.
  double worst = 0;
};

struct Sample {
  Member* member;
  const v1::Measurement* measurement;

  double LogTime() const { return std::log(measurement->median_seconds()); }
};

// One case within one group.
struct Spread {
  explicit Spread(const std::vector<Sample>& samples) : count(samples.size()) {
    const auto median_of = [&](auto value) {
      std::vector<double> values(samples.size());
      std::ranges::transform(samples, values.begin(), value);
      return Median(std::move(values));
    };
    centre = median_of([](const Sample& sample) { return sample.LogTime(); });
    observed = kDeviationsPerMad *
               median_of([&](const Sample& sample) { return std::abs(sample.LogTime() - centre); });
    // By chance, a small fleet's spread can be below one machine's own run-to-run drift.
    deviation = std::max(observed, median_of([](const Sample& sample) {
                           return RunToRunDeviation(*sample.measurement);
                         }));
  }

  double ErrorOfCentre() const {
    return deviation * (count > 2 ? kMedianInefficiency : 1) / std::sqrt(count);
  }

  size_t count;
  double centre = 0;
  double observed = 0;
  double deviation = 0;
};

struct Group {
  std::string name;
  size_t members = 0;
  // By the case's number.
  std::map<size_t, std::vector<Sample>> cases;
};

std::string GroupOf(const v1::Run& run, const v1::Device& device, const std::string& label) {
  if (label.empty()) return device.name();
  for (const auto* labels : {&run.spec().labels(), &run.environment().labels()}) {
    if (labels->count(label) > 0) return labels->at(label);
  }
  return "no " + label;
}

// Lower is more worrying.
int Urgency(const v1::FleetRow& row) {
  if (row.outlier() || row.verdict() == v1::VERDICT_FAIL) return 0;
  if (row.status() == v1::HOST_STATUS_FAILED || row.status() == v1::HOST_STATUS_UNREACHABLE)
    return 1;
  if (row.verdict() == v1::VERDICT_WARN) return 2;
  return row.status() == v1::HOST_STATUS_BUSY ? 3 : 4;
}

class Fleet {
 public:
  explicit Fleet(const FleetOptions& options) : options_(options) {}

  void Add(const HostResult& host) {
    v1::FleetRow common;
    common.set_host(CleanUtf8(host.host));
    common.set_status(host.status);
    common.set_simulated(host.run.simulated());
    if (!host.run.id().empty()) common.set_run_id(host.run.id());
    if (const auto age = AgeOf(host.run.end_time(), options_.now); age && host.run.has_end_time())
      common.set_age_seconds(*age);
    const bool whole =
        host.status == v1::HOST_STATUS_MEASURED || host.status == v1::HOST_STATUS_STORED;
    // A verdict on one GPU stands, whatever became of the run.
    std::map<uint32_t, Member*> gpus;
    const auto member_of = [&](uint32_t gpu) -> Member& {
      if (!gpus.contains(gpu)) {
        v1::FleetRow& row = (gpus[gpu] = &members_.emplace_back(Member{common}))->row;
        row.set_gpu(gpu);
        if (!whole) row.set_status(v1::HOST_STATUS_MEASURED);
      }
      return *gpus[gpu];
    };
    for (const v1::Device& device : host.run.environment().devices()) {
      if (!whole && VerdictOn(host.run, device.index()) == nullptr) continue;
      Member& member = member_of(device.index());
      member.row.set_group(GroupOf(host.run, device, options_.group_label));
      ++groups_[member.row.group()].members;
    }
    for (const v1::Measurement* m : FinalMeasurements(host.run.measurements())) {
      const v1::Finding* verdict = VerdictOn(host.run, m->gpu());
      if (IsComparable(*m) && !WasDisturbed(host.run, *m) && gpus.contains(m->gpu()) &&
          (verdict == nullptr || !verdict->has_skip_reason())) {
        groups_[gpus[m->gpu()]->row.group()].cases[NumberOf(*m)].push_back({gpus[m->gpu()], m});
      }
    }
    bool error_has_row = whole;
    for (const v1::Finding& finding : host.run.findings()) {
      const bool needs_row =
          finding.has_verdict() || (finding.has_skip_reason() && (whole || host.run.has_verdict()));
      if (!needs_row && !gpus.contains(finding.gpu())) continue;
      v1::FleetRow& row = member_of(finding.gpu()).row;
      Apply(finding, row);
      if (!whole && finding.has_skip_reason() && finding.skip_reason() == host.error.reason()) {
        SetError(host, row);
        error_has_row = true;
      }
    }
    if (!error_has_row) SetError(host, members_.emplace_back(Member{common}).row);
  }

  v1::FleetReport Report() {
    v1::FleetReport report;
    std::vector<Group*> groups;
    size_t tests = 0;
    for (auto& [name, group] : groups_) {
      group.name = name;
      groups.push_back(&group);
      for (const auto& [number, samples] : group.cases) tests += samples.size();
    }
    std::ranges::stable_sort(groups, std::greater(), &Group::members);
    if (!examples_.empty()) report.set_headline_case(DescribeCase(*examples_[Headline()]));
    for (const Group* group : groups) Rank(*group);
    std::map<size_t, Spread> of_first_group;
    for (const Group* group : groups) {
      for (const auto& [number, samples] : group->cases) {
        const Spread spread(samples);
        if (group == groups.front()) of_first_group.emplace(number, spread);
        if (samples.size() >= kFewestForOutliers)
          MarkOutliers(samples, spread, AlarmThreshold(tests));
        const auto first =
            group == groups.front() ? of_first_group.end() : of_first_group.find(number);
        *report.add_cases() = Summarise(group->name, *examples_[number], spread,
                                        first == of_first_group.end() ? nullptr : &first->second);
      }
    }
    std::ranges::stable_sort(members_, {}, [](const Member& member) {
      return std::pair(Urgency(member.row), member.row.relative_speed());
    });
    for (Member& member : members_) *report.add_rows() = std::move(member.row);
    return report;
  }

 private:
  static void SetError(const HostResult& host, v1::FleetRow& row) {
    row.set_status(host.status);
    if (!row.has_message() || row.likely_cause() != v1::CAUSE_GPU_MISSING)
      row.set_message(host.error.message());
    if (host.error.has_reason()) row.set_reason(host.error.reason());
    if (host.error.has_fault()) row.set_fault(host.error.fault());
  }

  static void Apply(const v1::Finding& finding, v1::FleetRow& row) {
    if (finding.has_skip_reason() && !finding.has_verdict()) row.set_status(v1::HOST_STATUS_FAILED);
    if (finding.has_likely_cause()) row.set_likely_cause(finding.likely_cause());
    if (finding.skip_reason() == v1::ERROR_REASON_GPU_BUSY) row.set_status(v1::HOST_STATUS_BUSY);
    if (finding.has_verdict()) row.set_verdict(finding.verdict());
    if (finding.severity() == v1::SEVERITY_FAILURE) row.set_verdict(v1::VERDICT_FAIL);
    if (finding.severity() > v1::SEVERITY_INFO && !row.has_message())
      row.set_message(finding.message());
  }

  size_t NumberOf(const v1::Measurement& measurement) {
    const auto [entry, added] = numbers_.try_emplace(CaseKey(measurement), examples_.size());
    if (added) examples_.push_back(&measurement);
    return entry->second;
  }

  // The check's figure to the GPU if there is one; otherwise the largest case, one-way and pinned
  // first.
  size_t Headline() const {
    const auto merit = [](const v1::Measurement* m) {
      const auto is_headline = ViewOf(m->experiment()).is_headline;
      return std::tuple(is_headline != nullptr && is_headline(*m), !m->has_phase(), !m->duplex(),
                        m->memory() == v1::MEMORY_PINNED, m->direction() == v1::DIRECTION_H2D,
                        m->bytes(), -m->median_seconds());
    };
    return std::ranges::max_element(examples_, {}, merit) - examples_.begin();
  }

  void Rank(const Group& group) const {
    const auto headline = group.cases.find(examples_.empty() ? 0 : Headline());
    if (headline == group.cases.end()) return;
    std::vector<Sample> samples = headline->second;
    const double centre = Spread(samples).centre;
    std::ranges::stable_sort(samples, std::greater(), [](const Sample& sample) {
      return sample.measurement->median_seconds();
    });
    uint32_t rank = 0;
    for (const Sample& sample : samples) {
      sample.member->row.set_rank(++rank);
      sample.member->row.set_bytes_per_second(sample.measurement->bytes_per_second());
      sample.member->row.set_relative_speed(std::exp(centre - sample.LogTime()));
    }
  }

  void MarkOutliers(const std::vector<Sample>& samples, const Spread& spread,
                    double deviations) const {
    for (const Sample& sample : samples) {
      const double speed = std::exp(spread.centre - sample.LogTime());
      const double own = std::max(spread.deviation, RunToRunDeviation(*sample.measurement));
      const double below =
          (sample.LogTime() - spread.centre) / std::hypot(own, spread.ErrorOfCentre());
      if (below <= std::max(deviations, sample.member->worst) || 1 - speed < options_.threshold)
        continue;
      sample.member->worst = below;
      sample.member->row.set_outlier(true);
      sample.member->row.set_relative_speed(speed);
      sample.member->row.set_worst_case(DescribeCase(*sample.measurement));
    }
  }

  v1::GroupCase Summarise(const std::string& group, const v1::Measurement& example,
                          const Spread& spread, const Spread* first) const {
    v1::GroupCase summary;
    summary.set_group(group);
    summary.set_name(DescribeCase(example));
    summary.set_gpus(static_cast<uint32_t>(spread.count));
    summary.set_median_seconds(std::exp(spread.centre));
    summary.set_bytes_per_second(static_cast<double>(example.bytes()) / summary.median_seconds());
    summary.set_spread(spread.observed);
    if (first == nullptr) return summary;
    const double gain = first->centre - spread.centre;
    const bool clear =
        std::abs(gain) > AlarmThreshold(2 * examples_.size()) *
                             std::hypot(spread.ErrorOfCentre(), first->ErrorOfCentre());
    summary.set_relative_speed(std::exp(gain));
    summary.set_outcome(v1::OUTCOME_SAME);
    if (clear && std::abs(std::expm1(gain)) >= options_.threshold)
      summary.set_outcome(gain < 0 ? v1::OUTCOME_SLOWER : v1::OUTCOME_FASTER);
    return summary;
  }

  const FleetOptions& options_;
  std::deque<Member> members_;
  std::map<std::string, Group> groups_;
  std::unordered_map<std::string, size_t> numbers_;
  std::vector<const v1::Measurement*> examples_;
};

}  // namespace

absl::StatusOr<v1::FleetReport> CompareFleet(const std::vector<HostResult>& hosts,
                                             const FleetOptions& options) {
  std::map<bool, std::string> examples;
  for (const HostResult& host : hosts) {
    if (!host.run.id().empty()) examples[host.run.simulated()] = host.host;
  }
  if (examples.size() > 1)
    return WithContext(fmt::format("{} is simulated and {} is not", Quoted(examples[true]),
                                   Quoted(examples[false])),
                       RefuseMixing());
  Fleet fleet(options);
  for (const HostResult& host : hosts) fleet.Add(host);
  v1::FleetReport report = fleet.Report();
  report.set_simulated(examples.contains(true));
  return report;
}

}  // namespace gpuferry
