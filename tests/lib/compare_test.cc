#include "lib/analysis/compare/compare.h"

#include "lib/analysis/compare/statistics.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

v1::Run Check(const std::string& simulation) { return Simulate(simulation, "{'check': {}}"); }

bool Regresses(const v1::Run& before, const v1::Run& after,
               double threshold = compare::kDefaultThreshold) {
  return Must(compare::Compare(before, after, threshold)).regression();
}

TEST(CompareSlowTier, RarelyCriesWolfAndCatchesASlowLink) {
  // Every pair is a different one, though each run takes part in ten.
  constexpr int kRuns = 400;
  std::vector<v1::Run> healthy;
  std::vector<v1::Run> slow;
  for (int seed = 0; seed < kRuns; ++seed) {
    healthy.push_back(Check(fmt::format("v100,drift=0.03,seed={}", seed)));
    slow.push_back(Check(fmt::format("v100,drift=0.03,scale=0.85,seed={}", kRuns + seed)));
  }
  int false_alarms = 0;
  int false_doubts = 0;
  int caught = 0;
  for (int pair = 0; pair < 2000; ++pair) {
    const int other = (pair + 1 + pair / kRuns) % kRuns;
    const v1::Comparison same =
        Must(compare::Compare(healthy[pair % kRuns], healthy[other], compare::kDefaultThreshold));
    false_alarms += same.regression() ? 1 : 0;
    false_doubts += same.doubts().empty() ? 0 : 1;
    caught += Regresses(healthy[pair % kRuns], slow[other]) ? 1 : 0;
  }
  std::printf("of 2000 pairs each: %d false alarms, %d false doubts, %d slowdowns caught\n",
              false_alarms, false_doubts, caught);
  EXPECT_LE(false_alarms, 20);
  EXPECT_LE(false_doubts, 100);
  EXPECT_GE(caught, 1980);
}

TEST(Compare, PairsRunsThatDifferInStreamsOrJobs) {
  const auto overlap = [](int jobs, int streams) {
    return Simulate(
        "h100", fmt::format("{{'overlap': {{'workload': 'synthetic', 'sizes': '16MiB', "
                            "'strategies': ['pinned', 'streams'], 'jobs': {}, 'streams': {}}}}}",
                            jobs, streams));
  };
  const v1::Comparison streams =
      Must(compare::Compare(overlap(8, 1), overlap(8, 4), compare::kDefaultThreshold));
  EXPECT_EQ(streams.unmatched_cases(), 0);
  EXPECT_EQ(streams.cases().rbegin()->name(), "synthetic float32 streams 256 MiB, 1 to 4 streams");
  EXPECT_EQ(streams.cases().rbegin()->outcome(), v1::OUTCOME_FASTER);
  EXPECT_EQ(streams.differences(0).what() + " " + streams.differences(0).after(), "streams 4");
  // Twice the jobs take twice the time, which is no regression.
  const v1::Comparison jobs =
      Must(compare::Compare(overlap(16, 4), overlap(32, 4), compare::kDefaultThreshold));
  EXPECT_EQ(jobs.unmatched_cases(), 0);
  for (const v1::CaseChange& change : jobs.cases())
    EXPECT_NEAR(change.change(), 0, 0.04) << change.name();
}

TEST(Compare, NamesWhatChangedInTheMachine) {
  const v1::Comparison comparison =
      Must(compare::Compare(Check("v100"), Check("v100,width=8"), compare::kDefaultThreshold));
  EXPECT_TRUE(comparison.regression());
  ASSERT_EQ(comparison.differences_size(), 1);
  EXPECT_EQ(comparison.differences(0).after(), "PCIe 3 x8");
}

TEST(Compare, TakesNeitherAGainNorALossUnderTheThresholdForARegression) {
  EXPECT_FALSE(Regresses(Check("v100,scale=0.5"), Check("v100")));
  EXPECT_FALSE(Regresses(Check("v100"), Check("v100,scale=0.8"), 0.3));
}

TEST(Compare, TakesASmallSendThatDoublesForNoise) {
  const v1::Run before = Check("h100");
  v1::Run after = before;
  v1::Measurement& send =
      *std::ranges::find(*after.mutable_measurements(), v1::PHASE_SEND, &v1::Measurement::phase);
  send.set_median_seconds(2 * send.median_seconds());
  const v1::Comparison comparison =
      Must(compare::Compare(before, after, compare::kDefaultThreshold));
  EXPECT_FALSE(comparison.regression());
  EXPECT_TRUE(comparison.doubts().empty());
}

TEST(Compare, AllowsMoreWhereSamplesScatter) {
  EXPECT_TRUE(Regresses(Check("v100"), Check("v100,scale=0.85")));
  EXPECT_FALSE(Regresses(Check("v100,noise=0.1"), Check("v100,noise=0.1,scale=0.85,seed=2")));
}

TEST(Compare, RefusesRunsThatCannotBeCompared) {
  v1::Run real = Check("v100");
  real.set_simulated(false);
  EXPECT_THAT(ErrorOf(compare::Compare(real, Check("v100"), 0)), HasSubstr("never compared"));
  EXPECT_THAT(
      ErrorOf(compare::Compare(Check("v100"), Simulate("v100", "{'transfer': {'sizes': 3}}"), 0)),
      HasSubstr("no case in common"));
}

TEST(Statistics, QuantilesAgreeWithTheTables) {
  EXPECT_NEAR(compare::AlarmThreshold(1), 2.326, 1e-3);
  EXPECT_NEAR(compare::AlarmThreshold(100), 3.719, 1e-3);
  for (const auto& [tests, freedom, exact] : {std::tuple(1, 4, 3.747),
                                              {1, 10, 2.764},
                                              {10, 4, 7.173},
                                              {10, 30, 3.385},
                                              {100, 4, 13.034},
                                              {100, 10, 5.694}})
    EXPECT_NEAR(compare::StudentFor(compare::AlarmThreshold(tests), freedom) / exact, 1, 0.05);
}

}  // namespace
}  // namespace gpuferry
