#include <cmath>
#include <ranges>

#include "lib/model/checks.h"
#include "lib/model/links.h"
#include "server/experiments/check/figures.h"
#include "server/experiments/harness/statistics.h"

namespace gpuferry {
namespace {

using Records = std::vector<const v1::CheckRecord*>;

// The drift that is assumed at the least, and its weight as a prior, in checks.
constexpr double kLeastDrift = 0.018;
constexpr double kPriorChecks = 12;
// From this many checks on, the level is kept, unless a new one is higher by kImprovement.
constexpr uint32_t kSettledChecks = 15;
constexpr double kImprovement = 1.1;
// The level stays within this share of the baseline, which is itself only one check.
constexpr double kLeastOfBaseline = 0.97;

// A check is slow if it is far under the level, or if it and the ones before it are all low and
// their mean is well under it. Each limit is a number of standard deviations, and a least loss,
// since a healthy host in a cloud can move between two speeds that are some percent apart.
struct Limit {
  double checks;
  double deviations;
  double least_loss;
};
constexpr Limit kSudden = {1, 4.2, 0.08};
constexpr Limit kLow = {1, 2.2, 0.045};
constexpr Limit kLasting = {3, 3.9, 0.07};
constexpr double kLargestUnflaggedLoss = 0.15;

Rates RecordedRates(const v1::CheckRecord& record) {
  return {record.h2d_bytes_per_second(), record.d2h_bytes_per_second()};
}

const v1::Device& GpuOf(const v1::CheckRecord& record) { return record.environment().devices(0); }

bool IsBelow(const Rates& rates, const v1::UsualLevel& usual, const Limit& limit) {
  // The level has an error of its own: a median's variance is pi/2 times a mean's.
  const double checks = std::max(1U, usual.checks());
  const double deviation =
      usual.drift() * std::sqrt(1 / limit.checks + (checks > 2 ? M_PI / 2 : 1) / checks);
  const double loss = std::clamp(-std::expm1(-limit.deviations * deviation), limit.least_loss,
                                 kLargestUnflaggedLoss);
  return rates.ShareOf(RatesOf(usual)) < 1 - loss;
}

// A check that was low at the time never enters the level, so a loss cannot become the norm. One
// whose fastest samples were as usual does, or a first check in a lucky moment would stay the
// level.
bool IsHealthy(const v1::CheckRecord& record) {
  const v1::UsualLevel& then = record.usual();
  const bool low = record.has_usual() && !then.fastest_as_usual() &&
                   (then.slower() || IsBelow(RecordedRates(record), then, kLow));
  return IsEvidence(record) && record.verdict() != v1::VERDICT_FAIL &&
         record.likely_cause() != v1::CAUSE_SLOWER_THAN_BASELINE && !low;
}

// From the steps between successive checks, which a trend or one jump hardly changes.
double Drift(Records checks, double Rates::*way) {
  // A dip counts as drift only once it has ended. Otherwise a lasting loss would widen the limits.
  while (!checks.empty() && !IsHealthy(*checks.back())) checks.pop_back();
  std::vector<double> rates;
  for (const v1::CheckRecord* record : checks) {
    const Rates both = RecordedRates(*record);
    if (IsEvidence(*record) && !record->usual().slower() && record->verdict() != v1::VERDICT_FAIL)
      rates.push_back(both.*way);
  }
  constexpr double kDeviationsPerMedianStep = 1.4826 / M_SQRT2;
  std::vector<double> steps;
  for (size_t i = 1; i < rates.size(); ++i)
    steps.push_back(std::abs(std::log(rates[i] / rates[i - 1])));
  if (steps.empty()) return kLeastDrift;
  const double seen = kDeviationsPerMedianStep * Summarize(steps).median;
  const auto weight = static_cast<double>(steps.size());
  return std::max(kLeastDrift,
                  std::sqrt((kPriorChecks * kLeastDrift * kLeastDrift + weight * seen * seen) /
                            (kPriorChecks + weight)));
}

// `healthy` is not empty.
v1::UsualLevel LevelOf(const Records& healthy) {
  std::vector<double> h2d;
  std::vector<double> d2h;
  std::vector<double> host;
  for (const v1::CheckRecord* record : healthy) {
    h2d.push_back(record->h2d_bytes_per_second());
    d2h.push_back(record->d2h_bytes_per_second());
    if (const v1::Diagnostics& seen = GpuOf(*record).diagnostics();
        seen.has_host_copy_bytes_per_second()) {
      host.push_back(seen.host_copy_bytes_per_second());
    }
  }
  v1::UsualLevel level;
  level.set_h2d_bytes_per_second(Summarize(h2d).median);
  level.set_d2h_bytes_per_second(Summarize(d2h).median);
  level.set_checks(static_cast<uint32_t>(healthy.size()));
  if (!host.empty()) level.set_host_copy_bytes_per_second(Summarize(host).median);
  for (const v1::CheckRecord* record : healthy) {
    if (!level.has_link() || IsBetterLink(GpuOf(*record).link(), level.link()))
      *level.mutable_link() = GpuOf(*record).link();
  }
  return level;
}

// The level from the recent healthy checks, or the one that the last check stored.
std::optional<v1::UsualLevel> ChooseLevel(const Records& healthy, const v1::UsualLevel* stored) {
  if (healthy.empty()) return stored == nullptr ? std::nullopt : std::optional(*stored);
  v1::UsualLevel fresh = LevelOf(healthy);
  if (stored == nullptr ||
      (stored->checks() < kSettledChecks && fresh.checks() >= stored->checks())) {
    return fresh;
  }
  v1::UsualLevel level = *stored;
  if (fresh.checks() < kSettledChecks) return level;
  if (fresh.has_host_copy_bytes_per_second())
    level.set_host_copy_bytes_per_second(fresh.host_copy_bytes_per_second());
  if (fresh.h2d_bytes_per_second() > kImprovement * level.h2d_bytes_per_second())
    level.set_h2d_bytes_per_second(fresh.h2d_bytes_per_second());
  if (fresh.d2h_bytes_per_second() > kImprovement * level.d2h_bytes_per_second())
    level.set_d2h_bytes_per_second(fresh.d2h_bytes_per_second());
  if (IsBetterLink(fresh.link(), level.link())) *level.mutable_link() = fresh.link();
  return level;
}

// Sets `slower`, and since when. `checks` are oldest first.
void Compare(const Figures& figures, const Records& checks, v1::UsualLevel& usual) {
  const Rates& rates = figures.pinned;
  Rates mean = rates;
  double low_in_a_row = 1;
  const v1::CheckRecord* first_low = nullptr;
  for (const v1::CheckRecord* record : checks | std::views::reverse) {
    if (!IsEvidence(*record)) continue;
    if (!IsBelow(RecordedRates(*record), usual, kLow)) break;
    first_low = record;
    if (++low_in_a_row > kLasting.checks) continue;
    mean.h2d += (record->h2d_bytes_per_second() - mean.h2d) / low_in_a_row;
    mean.d2h += (record->d2h_bytes_per_second() - mean.d2h) / low_in_a_row;
  }
  const bool lasting = low_in_a_row >= kLasting.checks && IsBelow(mean, usual, kLasting);
  // A fault slows every sample. Other tenants of the host can slow most of them for minutes.
  const bool fastest_low = IsBelow(figures.best_pinned, usual, kLow);
  usual.set_slower((lasting || IsBelow(rates, usual, kSudden)) && fastest_low);
  usual.set_low(IsBelow(rates, usual, kLow));
  usual.clear_fastest_as_usual();
  if (usual.low() && !fastest_low) usual.set_fastest_as_usual(true);
  usual.clear_slower_since_run_id();
  usual.clear_slower_since_time();
  if (!usual.slower() || first_low == nullptr) return;
  // The slowdown may have begun before the oldest check that the daemon sent.
  const v1::UsualLevel& then = first_low->usual();
  const bool older = then.has_slower_since_run_id();
  usual.set_slower_since_run_id(older ? then.slower_since_run_id() : first_low->run_id());
  *usual.mutable_slower_since_time() = older ? then.slower_since_time() : first_low->time();
}

}  // namespace

std::optional<v1::UsualLevel> CompareWithPast(const worker::v1::GpuHistory& history,
                                              const v1::Device& device, const Figures& figures) {
  const auto comparable = [&](const v1::CheckRecord& record) {
    return HasFigures(record) &&
           GpuOf(record).confidential_computing() == device.confidential_computing();
  };
  const v1::CheckRecord* baseline = comparable(history.baseline()) ? &history.baseline() : nullptr;
  Records checks;
  Records healthy;
  if (baseline != nullptr) healthy.push_back(baseline);
  const v1::UsualLevel* stored = nullptr;
  for (const v1::CheckRecord& record : history.checks()) {
    const bool acceptance_withdrawn =
        record.usual().accepted() &&
        record.usual().baseline_run_id() != history.baseline().run_id();
    if (!comparable(record) || acceptance_withdrawn) continue;
    checks.push_back(&record);
    if (IsHealthy(record)) healthy.push_back(&record);
    if (record.has_usual() &&
        (baseline == nullptr || record.usual().baseline_run_id() == baseline->run_id())) {
      stored = &record.usual();
    }
  }
  std::optional<v1::UsualLevel> usual = ChooseLevel(healthy, stored);
  if (!usual) return usual;
  usual->set_drift(std::max(Drift(checks, &Rates::h2d), Drift(checks, &Rates::d2h)));
  usual->clear_baseline_run_id();
  usual->set_accepted(baseline != nullptr && baseline->verdict() != v1::VERDICT_PASS);
  if (baseline != nullptr) {
    usual->set_baseline_run_id(baseline->run_id());
    usual->set_h2d_bytes_per_second(std::max(usual->h2d_bytes_per_second(),
                                             kLeastOfBaseline * baseline->h2d_bytes_per_second()));
    usual->set_d2h_bytes_per_second(std::max(usual->d2h_bytes_per_second(),
                                             kLeastOfBaseline * baseline->d2h_bytes_per_second()));
  }
  Compare(figures, checks, *usual);
  return usual;
}

std::string Rates::InWords() const {
  return fmt::format("{} to the GPU and {} back", FormatRate(h2d), FormatNumber(d2h / 1e9));
}

Figures Figures::Of(const GpuResults& gpu) {
  Figures figures;
  for (const v1::Measurement* m : Results(gpu.measurements)) {
    const bool pinned = IsHeadline(*m);
    if (!pinned && m->memory() != v1::MEMORY_PAGEABLE) continue;
    Rates& median = pinned ? figures.pinned : figures.pageable;
    Rates& best = pinned ? figures.best_pinned : figures.best_pageable;
    const bool sending = m->direction() == v1::DIRECTION_H2D;
    (sending ? median.h2d : median.d2h) = m->bytes_per_second();
    (sending ? best.h2d : best.d2h) = static_cast<double>(m->bytes()) / m->min_seconds();
  }
  return figures;
}

}  // namespace gpuferry
