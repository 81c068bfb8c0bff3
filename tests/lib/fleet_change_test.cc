#include <random>

#include "lib/analysis/fleet/fleet.h"
#include "lib/output/fleets/documents.h"
#include "tests/support/fleets.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using Runs = std::vector<v1::Run>;
using testing::ElementsAre;

v1::FleetChange Change(const Runs& before, const Runs& after,
                       double threshold = fleet::kDefaultPooledThreshold) {
  return Must(fleet::CompareFleets(FleetOf(before), FleetOf(after), threshold));
}

// Each `seed` gives other drift on the same hosts.
Runs Checks(size_t hosts, size_t seed, const std::string& simulation = "h100") {
  Runs runs;
  for (size_t i = 0; i < hosts; ++i) {
    runs.push_back(
        OnHost(fmt::format("n{}", i), CheckOf(simulation + ",drift=0.03", 1000 * seed + i)));
  }
  return runs;
}

std::string AnswerOf(const v1::FleetChange& change) {
  return output::DocumentOf(change, {}).answer.at(0).text;
}

std::vector<std::string> NodesOf(const google::protobuf::RepeatedPtrField<v1::ChangeRow>& rows) {
  std::vector<std::string> names;
  for (const v1::ChangeRow& row : rows) names.push_back(row.node());
  return names;
}

TEST(FleetChangeSlowTier, CatchesASharedLossOfFivePercentAndRarelyCriesWolf) {
  constexpr size_t kHosts = 24;
  constexpr int kTrials = 500;
  Runs healthy = Checks(600, 1);
  Runs slow = Checks(300, 2, "h100,scale=0.95");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): seeded on purpose.
  // Healthy hosts differ from one another by far more than the loss.
  std::uniform_real_distribution<double> own_speed(41.0 / 55, 1);
  int false_alarms = 0;
  int false_doubts = 0;
  int caught = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::ranges::shuffle(healthy, random);
    std::ranges::shuffle(slow, random);
    Runs before;
    Runs same;
    Runs worse;
    for (size_t i = 0; i < kHosts; ++i) {
      const std::string name = fmt::format("n{}", i);
      const double speed = own_speed(random);
      before.push_back(OnHost(name, Scaled(healthy[i], speed)));
      same.push_back(OnHost(name, Scaled(healthy[kHosts + i], speed)));
      worse.push_back(OnHost(name, Scaled(slow[i], speed)));
    }
    const v1::FleetChange unchanged = Change(before, same);
    false_alarms += unchanged.regression() ? 1 : 0;
    false_doubts += unchanged.doubts().empty() ? 0 : 1;
    caught +=
        std::ranges::any_of(Change(before, worse).groups(), &v1::ChangeRow::regression) ? 1 : 0;
  }
  std::printf("of %d trials each: %d false alarms, %d false doubts, %d losses caught\n", kTrials,
              false_alarms, false_doubts, caught);
  EXPECT_LE(false_alarms, 5);
  EXPECT_LE(false_doubts, 25);
  EXPECT_GE(caught, 495);
}

TEST(FleetChange, NamesTheChangeThatTheSlowHostsShare) {
  Runs before = Checks(40, 1);
  Runs after = Checks(40, 2);
  for (size_t i = 0; i < before.size(); ++i) {
    before[i].mutable_environment()->set_driver_version("550");
    if (i % 2 == 0) after[i] = Scaled(after[i], 0.93);
    after[i].mutable_environment()->set_driver_version(i % 2 == 0 ? "580" : "550");
  }
  const v1::FleetChange change = Change(before, after);
  EXPECT_THAT(AnswerOf(change),
              testing::AllOf(HasSubstr("20 of 40 hosts"), HasSubstr("driver 550 to 580")));
  for (const v1::ChangeRow& row : change.groups())
    EXPECT_FALSE(row.changed() == "nothing" && row.regression());
  EXPECT_FALSE(Change(before, after, 0.2).regression());
}

TEST(FleetChange, CountsAHostOnceHoweverManyGpusItHas) {
  const Runs before = Checks(2, 1, "h100,gpus=8");
  const v1::FleetChange change = Change(before, {Scaled(before[0], 0.97), Scaled(before[1], 0.97)});
  EXPECT_EQ(change.gpus(), 16U);
  EXPECT_FALSE(change.regression());
}

TEST(FleetChange, TakesOneBrokenHostNeitherForASharedLossNorAsAReasonToMissOne) {
  const Runs before = Checks(24, 1);
  Runs after = Checks(24, 2);
  const v1::Run broken = OnHost("n5", CheckOf("h100,width=4", 1));
  after[5] = broken;
  const v1::FleetChange alone = Change(before, after);
  EXPECT_THAT(NodesOf(alone.nodes()), ElementsAre("n5"));
  EXPECT_EQ(alone.nodes(0).likely_cause(), v1::CAUSE_LINK_TRAINED_DOWN);
  EXPECT_EQ(alone.groups(0).far_hosts(), 1U);
  EXPECT_EQ(AnswerOf(alone), "Regression: 1 node got worse on its own.");

  after = Checks(24, 2, "h100,scale=0.95");
  after[5] = broken;
  EXPECT_THAT(AnswerOf(Change(before, after)), HasSubstr("23 of 24 hosts lost"));
}

TEST(FleetChange, FollowsAGpuByItsUuidAndListsThoseThatCameOrWent) {
  const Runs before = Checks(4, 1);
  Runs after = Checks(4, 2);
  after[0].set_target("renamed");
  after[1].mutable_environment()->mutable_devices(0)->set_uuid("GPU-new");
  after.pop_back();
  const v1::FleetChange change = Change(before, after);
  EXPECT_EQ(change.hosts(), 2U);
  EXPECT_THAT(NodesOf(change.came()), ElementsAre("n1"));
  EXPECT_THAT(NodesOf(change.went()), ElementsAre("n1", "n3"));
}

TEST(FleetChange, NamesACardOrAHostThatArrivesBroken) {
  Runs after = Checks(4, 2);
  after[1] = OnHost("n1", CheckOf("h100,width=4", 1));
  after[1].mutable_environment()->mutable_devices(0)->set_uuid("GPU-new");
  after.push_back(OnHost("fresh", CheckOf("h100,fault=corrupt", 1)));
  const v1::FleetChange change = Change(Checks(4, 1), after);
  EXPECT_TRUE(change.regression());
  EXPECT_THAT(NodesOf(change.nodes()), ElementsAre("fresh", "n1"));
}

TEST(FleetChange, DoesNotCallALossThatItCannotProveNoRegression) {
  const auto after_a_loss = [](size_t hosts) {
    const Runs before = Checks(hosts, 1);
    Runs after;
    for (const v1::Run& run : before) after.push_back(Scaled(run, 0.95));
    return Change(before, after);
  };
  const v1::FleetChange change = after_a_loss(2);
  EXPECT_FALSE(change.regression());
  EXPECT_THAT(AnswerOf(change),
              testing::AllOf(HasSubstr("Not enough to tell"), HasSubstr("5.0% on 2 hosts")));
  EXPECT_TRUE(after_a_loss(change.hosts_to_settle()).regression());
}

TEST(FleetChange, GivesAPoolOfOneHostThatHostsOwnRange) {
  const Runs before = Checks(1, 1);
  const v1::FleetChange change = Change(before, {Scaled(before[0], 0.8)});
  EXPECT_NEAR(output::MainRows(change)[0]->change_low(), change.nodes(0).change_low(), 1e-6);
}

TEST(FleetChange, DoesNotPassWhatItCouldNotCompare) {
  const Runs before = Checks(3, 1);
  EXPECT_THAT(AnswerOf(Change(before, {OnHost("other", before[0])})),
              HasSubstr("no GPU in common"));
  EXPECT_THAT(AnswerOf(Change(before, before)), HasSubstr("hold the same runs"));
  Runs after = Checks(3, 2);
  after[1] = before[1];
  EXPECT_EQ(Change(before, after).hosts(), 2U);
  EXPECT_EQ(Change(before, after).not_compared(0).message(), "it was not measured again");
  after = Checks(3, 2);
  after[2].mutable_missed_call()->set_unreachable(true);
  const v1::FleetChange change = Change(before, after);
  EXPECT_THAT(AnswerOf(change), HasSubstr("Cannot tell"));
  EXPECT_THAT(NodesOf(change.not_compared()), ElementsAre("n2"));

  for (v1::Run& run : after) run.set_simulated(false);
  EXPECT_THAT(ErrorOf(fleet::CompareFleets(FleetOf(before), FleetOf(after), 0)),
              HasSubstr("never compared"));
}

}  // namespace
}  // namespace gpuferry
