#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/analysis/compare/statistics.h"
#include "lib/analysis/fleet/members.h"
#include "lib/analysis/fleet/prices.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/shapes.h"

namespace gpuferry::fleet {
namespace {

// The samples are the logarithms of the measure's own values, by group.
struct Contest {
  v1::Measure measure;
  std::string name;
  std::map<std::string, std::vector<compare::Sample>> samples;
  // For a job: by group, how often each strategy or fix was the quickest.
  std::map<std::string, std::map<std::string, size_t>> quickest;
};

compare::Sample RateOf(const Figure& figure, const v1::Measurement& example) {
  compare::Sample sample = figure.AsSample();
  sample.value = std::log(static_cast<double>(example.bytes())) - sample.value;
  return sample;
}

Contest OneCase(const FleetDigest& fleet, const FleetGpus& members, uint32_t number) {
  const v1::Measurement& example = fleet.cases[number];
  const bool rate = example.has_direction() && !example.has_copies() && example.bytes() >= kMiB;
  Contest contest{rate ? v1::MEASURE_GPU_RATE : v1::MEASURE_TIME, DescribeCase(example)};
  for (const Cohort& cohort : members.cohorts) {
    if (!cohort.cases.contains(number)) continue;
    for (const Figure& figure : cohort.cases.at(number))
      contest.samples[cohort.group].push_back(rate ? RateOf(figure, example) : figure.AsSample());
  }
  return contest;
}

// A host with one GPU has its figure in `alone`. Any other needs a topology run on all its GPUs.
std::optional<Contest> WholeInstance(const FleetDigest& fleet, const FleetGpus& members,
                                     uint32_t alone) {
  Contest contest{v1::MEASURE_INSTANCE_RATE, DescribeCase(fleet.cases[alone])};
  // For each group that has nodes with several GPUs: whether any of those was measured whole.
  std::map<std::string, bool> large_measured;
  std::map<std::pair<std::string, const HostDigest*>, std::vector<compare::Sample>> parts;
  const auto gpus_of = [](const HostDigest& host) -> size_t {
    const v1::Environment& environment = host.run().environment();
    return std::max<size_t>(environment.gpu_count(), environment.devices_size());
  };
  for (const Cohort& cohort : members.cohorts) {
    for (const auto& [number, figures] : cohort.cases) {
      const v1::Measurement& example = fleet.cases[number];
      const bool together =
          example.all_at_once() && example.direction() == fleet.cases[alone].direction();
      if (!together && number != alone) continue;
      for (const Figure& figure : figures) {
        const bool several = gpus_of(*figure.member->host) > 1;
        if (several) large_measured.try_emplace(cohort.group, false);
        if (together == several)
          parts[{cohort.group, figure.member->host}].push_back(RateOf(figure, example));
        if (together) contest.name = DescribeCase(example);
      }
    }
  }
  for (const auto& [key, rates] : parts) {
    if (rates.size() != gpus_of(*key.second) ||
        std::ranges::any_of(key.second->run().environment().other_devices(), IsLost))
      continue;
    if (rates.size() > 1) large_measured[key.first] = true;
    double total = 0;
    for (const compare::Sample& rate : rates) total += std::exp(rate.value);
    contest.samples[key.first].push_back({std::log(total), rates[0].deviation, rates[0].node});
  }
  // A group's single-GPU nodes do not stand for its larger ones.
  std::erase_if(contest.samples, [&](const auto& entry) {
    const auto large = large_measured.find(entry.first);
    return large != large_measured.end() && !large->second;
  });
  return large_measured.empty() ? std::nullopt : std::optional(contest);
}

// Whether this is a whole job on the GPU, with its copies.
bool IsJob(const v1::Measurement& m) {
  return !m.has_direction() && !m.has_phase() && !m.profiled() && !m.outside_loop() &&
         m.experiment() != v1::EXPERIMENT_CHECK && m.strategy() != v1::STRATEGY_RESIDENT &&
         m.strategy() != v1::STRATEGY_CPU_SINGLE && m.strategy() != v1::STRATEGY_CPU_ALL;
}

// The same for every strategy that does the same work.
std::string ProblemOf(const v1::RunSpec& spec, const v1::Measurement& m) {
  if (spec.has_advise()) {
    return fmt::format("{} in, {} out, kernel {}", FormatBytes(spec.advise().input_bytes()),
                       FormatBytes(spec.advise().output_bytes()),
                       FormatSeconds(spec.advise().kernel_seconds()));
  }
  if (spec.has_replay()) {
    return fmt::format("a step that moves {}, recorded at {}", FormatBytes(m.bytes()),
                       FormatSeconds(spec.replay().profile().step_seconds()));
  }
  std::vector<std::string> words;
  if (m.has_dtype()) words.push_back(NameOf(m.dtype()));
  if (m.has_workload()) words.push_back(NameOf(m.workload()));
  if (const std::string& shape = m.shape(); !shape.empty()) {
    words.push_back(m.jobs() > 1 ? fmt::format("in {} jobs of {}", m.jobs(), shape)
                                 : "of " + shape);
  } else {
    words.push_back(m.has_elements() ? "of " + FormatCount(m.elements()) + " elements"
                                     : FormatBytes(m.bytes()));
  }
  if (m.iterations() > 1) words.push_back(fmt::format("x{}", m.iterations()));
  return absl::StrJoin(words, " ") + WithKernel(m);
}

// A replay is ranked as the program is, and again as it could at best be.
std::vector<std::string> ContestsOf(const v1::Run& run, const v1::Measurement& m) {
  if (!m.has_fix()) return {KindOf(run)};
  std::vector<std::string> kinds = {"replay at best, with a fix"};
  if (m.fix() == v1::FIX_NONE) kinds.emplace_back("replay");
  return kinds;
}

// For each recipe or experiment, the largest problem that the most groups have, done on each GPU in
// the way that is quickest there.
std::vector<Contest> Jobs(const FleetDigest& fleet, const FleetGpus& members) {
  struct Problem {
    double size = 0;
    std::map<std::pair<std::string, const FleetGpu*>, const Timing*> best;
  };
  std::map<std::string, std::map<std::string, Problem>> kinds;
  for (const Cohort& cohort : members.cohorts) {
    for (const auto& [number, figures] : cohort.cases) {
      const v1::Measurement& example = fleet.cases[number];
      if (!IsJob(example)) continue;
      for (const Figure& figure : figures) {
        const HostDigest& host = *figure.member->host;
        for (const std::string& kind : ContestsOf(host.run(), example)) {
          Problem& problem = kinds[kind][ProblemOf(host.run().spec(), example)];
          problem.size = static_cast<double>(example.bytes()) * std::max(example.iterations(), 1U);
          const Timing*& best = problem.best[{cohort.group, figure.member}];
          if (best == nullptr || figure.timing->seconds < best->seconds) best = figure.timing;
        }
      }
    }
  }
  std::vector<Contest> contests;
  for (const auto& [kind, problems] : kinds) {
    const auto& [name, problem] = *std::ranges::max_element(problems, {}, [](const auto& entry) {
      std::set<std::string> groups;
      for (const auto& [key, timing] : entry.second.best) groups.insert(key.first);
      return std::pair(groups.size(), entry.second.size);
    });
    Contest& contest =
        contests.emplace_back(Contest{v1::MEASURE_TIME, fmt::format("{}, {}", kind, name)});
    for (const auto& [key, timing] : problem.best) {
      contest.samples[key.first].push_back(
          {std::log(timing->seconds), timing->deviation, key.second->host->node});
      const v1::Measurement& way = fleet.cases[timing->case_number];
      ++contest.quickest[key.first][way.has_fix() ? NameOf(way.fix()) : NameOf(way.strategy())];
    }
  }
  return contests;
}

// The groups that have a price, whatever the case of its name in the file.
Prices PricesOf(const std::vector<std::string>& groups, const Prices& listed) {
  Prices lower_case;
  for (const auto& [name, price] : listed) lower_case.emplace(absl::AsciiStrToLower(name), price);
  Prices prices;
  for (const std::string& group : groups) {
    const auto found = lower_case.find(absl::AsciiStrToLower(group));
    if (found != lower_case.end())
      prices[group] = listed.contains(group) ? listed.at(group) : found->second;
  }
  return prices;
}

// From a rate to dollars a terabyte, or from a time to dollars a run.
compare::Estimate CostOf(compare::Estimate estimate, v1::Measure measure, double dollars_per_hour) {
  const double per_second = std::log(dollars_per_hour / 3600);
  for (double* value : {&estimate.centre, &estimate.lowest, &estimate.highest})
    *value =
        measure == v1::MEASURE_TIME ? per_second + *value : per_second + std::log(1e12) - *value;
  if (estimate.lowest > estimate.highest) std::swap(estimate.lowest, estimate.highest);
  return estimate;
}

v1::Ranking Rank(const Contest& contest, bool by_cost, const std::vector<std::string>& groups,
                 const Prices& prices, double threshold, const std::string& reference) {
  v1::Ranking ranking;
  ranking.set_measure(contest.measure);
  ranking.set_name(contest.name);
  ranking.set_by_cost(by_cost);
  using GroupEstimate = std::pair<std::string, compare::Estimate>;
  std::vector<GroupEstimate> entries;
  for (const std::string& group : groups) {
    if (!contest.samples.contains(group) || (by_cost && !prices.contains(group))) {
      ranking.add_left_out(group);
      continue;
    }
    const compare::Estimate estimate(contest.samples.at(group));
    entries.emplace_back(group,
                         by_cost ? CostOf(estimate, contest.measure, prices.at(group)) : estimate);
  }
  const double sign = by_cost || contest.measure == v1::MEASURE_TIME ? 1 : -1;
  std::ranges::stable_sort(entries, {},
                           [&](const GroupEstimate& entry) { return sign * entry.second.centre; });
  const double deviations = compare::AlarmThreshold(2 * (std::max<size_t>(entries.size(), 2) - 1));
  const auto base = std::ranges::find(entries, reference, &GroupEstimate::first);
  for (const auto& [group, estimate] : entries) {
    v1::Standing& standing = *ranking.add_standings();
    standing.set_group(group);
    standing.set_nodes(static_cast<uint32_t>(estimate.nodes));
    standing.set_value(std::exp(estimate.centre));
    standing.set_min_value(std::exp(estimate.lowest));
    standing.set_max_value(std::exp(estimate.highest));
    if (prices.contains(group)) standing.set_dollars_per_hour(prices.at(group));
    if (contest.quickest.contains(group)) {
      const auto most_often = std::ranges::max_element(
          contest.quickest.at(group), {}, [](const auto& entry) { return entry.second; });
      standing.set_strategy(most_often->first);
    }
    if (base != entries.end() && group != reference) {
      const double margin = deviations * std::hypot(estimate.error, base->second.error);
      standing.set_ratio(std::exp(estimate.centre - base->second.centre));
      standing.set_ratio_low(standing.ratio() * std::exp(-margin));
      standing.set_ratio_high(standing.ratio() * std::exp(margin));
    }
    const compare::Estimate& best = entries.front().second;
    const double behind = std::abs(estimate.centre - best.centre);
    if (behind <= deviations * std::hypot(estimate.error, best.error) ||
        -std::expm1(-behind) < threshold)
      ranking.add_contenders(group);
  }
  if (entries.size() > 1 && ranking.contenders_size() == 1)
    ranking.set_winner(ranking.contenders(0));
  if (ranking.contenders_size() == 1) ranking.clear_contenders();
  return ranking;
}

absl::StatusOr<std::vector<Contest>> ContestsOf(const FleetDigest& fleet, const FleetGpus& members,
                                                uint32_t headline, const std::string& chosen) {
  if (!chosen.empty()) {
    const auto found = std::ranges::find(fleet.cases, chosen, DescribeCase);
    if (found == fleet.cases.end()) {
      return WithHint(BadInput("--rank-by: no run has the case {}", Quoted(chosen)),
                      fmt::format("--details lists them; one is {}",
                                  Quoted(DescribeCase(fleet.cases[headline]))));
    }
    return std::vector{OneCase(fleet, members, static_cast<uint32_t>(found - fleet.cases.begin()))};
  }
  std::vector<Contest> contests = Jobs(fleet, members);
  // A job's run also times its own copies, which say nothing that its time does not.
  const v1::Experiment source = fleet.cases[headline].experiment();
  if (!contests.empty() && source != v1::EXPERIMENT_CHECK && source != v1::EXPERIMENT_TRANSFER &&
      source != v1::EXPERIMENT_TOPOLOGY)
    return contests;
  contests.push_back(OneCase(fleet, members, headline));
  if (contests.back().measure != v1::MEASURE_GPU_RATE) return contests;
  if (std::optional<Contest> whole = WholeInstance(fleet, members, headline))
    contests.push_back(*std::move(whole));
  return contests;
}

}  // namespace

absl::Status RankGroups(const FleetDigest& fleet, const FleetGpus& members, uint32_t headline,
                        const FleetOptions& options, v1::FleetReport& report) {
  const Prices prices = PricesOf(members.groups, options.prices);
  if (!options.prices.empty() && prices.empty()) {
    return WithHint(BadInput("--prices: the file has no price for any group, such as {}",
                             Quoted(members.groups.front())),
                    "its first column holds the values of the label that --group-by names");
  }
  ASSIGN_OR_RETURN(const std::vector<Contest> contests,
                   ContestsOf(fleet, members, headline, options.rank_case));
  for (const Contest& contest : contests) {
    *report.add_rankings() =
        Rank(contest, false, members.groups, prices, options.threshold, report.reference());
    if (!options.prices.empty())
      *report.add_rankings() =
          Rank(contest, true, members.groups, prices, options.threshold, report.reference());
  }
  return absl::OkStatus();
}

}  // namespace gpuferry::fleet
