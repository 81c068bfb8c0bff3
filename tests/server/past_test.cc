// The verdict over whole histories, with figures drawn from a normal distribution.

#include <random>

#include "lib/model/checks.h"
#include "server/experiments/check/verdict.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

constexpr int kHistories = 2000;
// Between checks, as a fraction.
constexpr double kDrift = 0.016;

class History {
 public:
  // Odd seeds move both directions together, which leaves the rules less to go on.
  explicit History(int seed, double drift = kDrift)
      : random_(seed), scatter_(0, drift), together_(seed % 2 == 1) {
    static const v1::Run model = Simulate("h100,uplink=hidden", "{'check': {}}");
    *run_.mutable_spec() = model.spec();
    *run_.mutable_environment() = model.environment();
    for (const v1::Measurement& m : model.measurements()) {
      if (IsHeadline(m)) *run_.add_measurements() = m;
    }
  }

  // Drift affects every sample of a check alike, so neither the best one nor a second measurement
  // helps.
  v1::CheckRecord Check(double share, double d2h_share = 0) {
    double drift = scatter_(random_);
    for (v1::Measurement& m : *run_.mutable_measurements()) {
      if (!together_) drift = scatter_(random_);
      const bool own = m.direction() == v1::DIRECTION_D2H && d2h_share > 0;
      m.set_bytes_per_second(52e9 * (own ? d2h_share : share) * (1 + drift));
      m.set_min_seconds(static_cast<double>(m.bytes()) / m.bytes_per_second() / fastest_);
    }
    const std::vector<GpuResults> gpus = {
        {.device = run_.environment().devices(0),
         .measurements = {run_.measurements().begin(), run_.measurements().end()}}};
    Findings findings(0);
    ExplainCheck({run_.spec(), gpus[0], gpus, &history_}, findings);
    run_.set_id(fmt::format("r{}", ++checks_));
    run_.mutable_findings()->Assign(findings.list().begin(), findings.list().end());
    if (history_.checks_size() == 30) history_.mutable_checks()->DeleteSubrange(0, 1);
    return *history_.add_checks() = CheckRecordsOf(run_).at(0);
  }

  bool Flags(double share, double d2h_share = 0) {
    return Check(share, d2h_share).verdict() != v1::VERDICT_PASS;
  }

  History& Healthy(int checks) {
    for (int i = 0; i < checks; ++i) Check(1);
    return *this;
  }

  // How many times as fast as the median the fastest sample is.
  void SetFastest(double times) { fastest_ = times; }

  void MarkLastAsBaseline() {
    *history_.mutable_baseline() = *history_.checks().rbegin();
    history_.clear_checks();
  }

 private:
  std::mt19937_64 random_;
  std::normal_distribution<double> scatter_;
  bool together_;
  v1::Run run_;
  worker::v1::GpuHistory history_;
  int checks_ = 0;
  double fastest_ = 1;
};

TEST(PastSlowTier, HealthyChecksAlmostNeverWarnAndNeverFail) {
  std::map<v1::Verdict, int> counts;
  for (int seed = 0; seed < kHistories; ++seed) {
    History history(seed);
    for (int check = 0; check < 30; ++check) ++counts[history.Check(1).verdict()];
  }
  RecordProperty("warnings", counts[v1::VERDICT_WARN]);
  EXPECT_LE(counts[v1::VERDICT_WARN], kHistories * 30 / 10'000);
  EXPECT_EQ(counts[v1::VERDICT_FAIL], 0);
}

TEST(PastSlowTier, ALastingLossOfATenthIsFlaggedWithinThreeChecks) {
  int both_ways = 0;
  int one_way = 0;
  for (int seed = 0; seed < kHistories; ++seed) {
    History history = History(seed).Healthy(5);
    History other = history;
    both_ways += history.Flags(0.9) || history.Flags(0.9) || history.Flags(0.9) ? 1 : 0;
    one_way += other.Flags(1, 0.9) || other.Flags(1, 0.9) || other.Flags(1, 0.9) ? 1 : 0;
  }
  RecordProperty("both_ways", both_ways);
  RecordProperty("one_way", one_way);
  EXPECT_GE(both_ways, kHistories * 99 / 100);
  EXPECT_GE(one_way, kHistories * 99 / 100);
}

TEST(PastSlowTier, ALossOfTwoPercentACheckIsFlaggedBeforeAFifthIsGone) {
  int largest = 0;
  for (int seed = 0; seed < kHistories; ++seed) {
    History history = History(seed).Healthy(5);
    int percent = 2;
    while (!history.Flags(1 - percent / 100.0)) percent += 2;
    largest = std::max(largest, percent);
  }
  RecordProperty("largest_percent", largest);
  EXPECT_LT(largest, 20);
}

TEST(Past, EvenAVerySlowDeclineShows) {
  History history = History(1).Healthy(5);
  double share = 1;
  while (!history.Flags(share)) share -= 0.0005;
  EXPECT_GT(share, 0.88);
}

TEST(Past, ALossIsDatedAndStaysALossUntilItIsAccepted) {
  History history = History(1).Healthy(10);
  for (int check = 0; check < 100; ++check) ASSERT_TRUE(history.Flags(0.8)) << check;
  const v1::CheckRecord last = history.Check(0.8);
  EXPECT_EQ(last.likely_cause(), v1::CAUSE_SLOWER_THAN_BASELINE);
  EXPECT_EQ(last.usual().slower_since_run_id(), "r11");
  history.MarkLastAsBaseline();
  for (int check = 0; check < 40; ++check) ASSERT_FALSE(history.Flags(0.8)) << check;
  EXPECT_TRUE(history.Flags(0.68));
}

TEST(Past, ARepairPassesAtOnceAndAnImprovementBecomesTheLevel) {
  History history = History(2).Healthy(20);
  for (int check = 0; check < 5; ++check) history.Check(0.5);
  EXPECT_FALSE(history.Flags(1));
  for (int check = 0; check < 30; ++check) history.Check(1.2);
  EXPECT_TRUE(history.Flags(1.05));
}

TEST(Past, ALuckyFirstCheckDoesNotStayTheLevel) {
  History history(1, 0.004);
  history.Check(1.15);
  history.SetFastest(1.15);
  history.Healthy(3).SetFastest(1);
  for (int check = 0; check < 30; ++check) ASSERT_FALSE(history.Flags(1)) << check;
  // Once it has settled, the level follows no loss, whatever the fastest samples do.
  history.SetFastest(1.25);
  for (int check = 0; check < 40; ++check) history.Check(0.8);
  history.SetFastest(1);
  EXPECT_TRUE(history.Flags(0.8));
}

TEST(Past, AHostThatMovesBetweenTwoSpeedsPasses) {
  History history = History(1, 0.004).Healthy(10);
  for (int check = 0; check < 200; ++check)
    ASSERT_FALSE(history.Flags(check / 40 % 2 == 0 ? 0.94 : 1)) << check;
}

TEST(Past, ANoisierHostIsGivenMoreRoom) {
  int warnings = 0;
  for (int seed = 0; seed < 100; ++seed) {
    History history = History(seed, 0.03).Healthy(30);
    for (int check = 0; check < 30; ++check) warnings += history.Flags(1) ? 1 : 0;
  }
  RecordProperty("warnings", warnings);
  EXPECT_LT(warnings, 30);
}

}  // namespace
}  // namespace gpuferry
