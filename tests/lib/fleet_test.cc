#include "lib/analysis/fleet/fleet.h"

#include <random>

#include "lib/output/fleets/documents.h"
#include "tests/support/fleets.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using Runs = std::vector<v1::Run>;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kTopology = "{'topology': {}}";

absl::StatusOr<v1::FleetReport> Judge(const Runs& runs, fleet::FleetOptions options = {}) {
  options.threshold = 0.05;
  return fleet::CompareFleet(FleetOf(runs), options);
}

// Hosts named after `kind`, which is also their label "kind".
void Add(size_t hosts, const std::string& kind, const std::string& simulation, Runs& runs,
         const std::string& spec = "{'check': {}}") {
  for (size_t i = 0; i < hosts; ++i) {
    runs.push_back(
        OnHost(fmt::format("{}{}", kind, i),
               Simulate(fmt::format("{},drift=0.03,seed={}", simulation, runs.size()), spec),
               {{"kind", kind}}));
  }
}

std::vector<std::string> NodesIn(const v1::FleetReport& report, v1::NodeState state) {
  std::vector<std::string> names;
  for (const v1::FleetNode& node : report.nodes()) {
    if (node.state() == state) names.push_back(node.name());
  }
  return names;
}

std::vector<std::string> AnswerOf(const v1::FleetReport& report) {
  std::vector<std::string> lines;
  for (const output::Cell& line : output::DocumentOf(report, {}, /*groups_first=*/true).answer)
    lines.push_back(line.text);
  return lines;
}

TEST(Fleet, JudgesEachGpuWithinItsOwnModelAndSetsTheModelsSideBySide) {
  Runs runs;
  Add(6, "v", "v100", runs);
  Add(5, "t", "t4", runs);
  Add(1, "planted", "v100,scale=0.8", runs);
  const v1::FleetReport report = Must(Judge(runs));
  EXPECT_EQ(std::ranges::count_if(report.rows(), &v1::FleetRow::outlier), 1);
  EXPECT_EQ(report.rows(0).host(), "planted0");
  EXPECT_EQ(report.rows(0).rank(), 1U);
  EXPECT_EQ(report.rankings(0).winner(), "Simulated Tesla V100");
  EXPECT_THAT(report.slow_groups(), IsEmpty());
}

TEST(Fleet, ListsAnOutlierThatPassedItsOwnCheckApart) {
  Runs runs;
  Add(12, "n", "h100", runs);
  Add(1, "modest", "h100,scale=0.78", runs);
  const v1::FleetReport report = Must(Judge(runs));
  EXPECT_THAT(NodesIn(report, v1::NODE_STATE_NEEDS_ACTION), IsEmpty());
  EXPECT_THAT(NodesIn(report, v1::NODE_STATE_SLOWER_THAN_PEERS), ElementsAre("modest0"));
  EXPECT_TRUE(report.rows(0).outlier());
  EXPECT_THAT(output::StateCell(report.rows(0)).text, testing::Not(HasSubstr("pass")));
}

TEST(Fleet, GivesAnOutlierTheCauseThatItsRunRecordedWithoutACheck) {
  const std::string spec = "{'transfer': {'sizes': '64MiB'}}";
  Runs runs;
  Add(8, "n", "v100", runs, spec);
  Add(1, "narrow", "v100,width=4", runs, spec);
  Add(1, "lossy", "v100,replays=500,scale=0.7", runs, spec);
  std::map<std::string, v1::Cause> causes;
  const v1::FleetReport report = Must(Judge(runs));
  for (const v1::FleetNode& node : report.nodes()) {
    if (node.state() == v1::NODE_STATE_NEEDS_ACTION) causes[node.name()] = node.likely_cause();
  }
  EXPECT_THAT(causes, ElementsAre(testing::Pair("lossy0", v1::CAUSE_PCIE_REPLAYS),
                                  testing::Pair("narrow0", v1::CAUSE_LINK_TRAINED_DOWN)));
}

TEST(Fleet, FindsALargeSlowMinorityOrHalfAFleet) {
  for (const size_t slow : {8, 11, 14, 17}) {
    Runs runs;
    Add(28 - slow, "n", "h100", runs);
    Add(slow, "slow", "h100,scale=0.78", runs);
    const v1::FleetReport report = Must(Judge(runs));
    for (const v1::FleetNode& node : report.nodes())
      EXPECT_EQ(node.outlier(), node.name().starts_with("slow")) << slow << " " << node.name();
  }
}

TEST(FleetSlowTier, RarelyFindsOutliersOrSlowGroupsAmongHealthyHostsThatDiffer) {
  Runs pool;
  Add(200, "n", "h100", pool);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): seeded on purpose.
  std::uniform_real_distribution<double> own_speed(41.0 / 55, 1);
  constexpr int kTrials = 200;
  int outliers = 0;
  int slow_groups = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::ranges::shuffle(pool, random);
    Runs runs;
    for (size_t i = 0; i < 28; ++i) {
      runs.push_back(OnHost(fmt::format("n{}", i), Scaled(pool[i], own_speed(random)),
                            {{"zone", std::to_string(i % 3)}}));
    }
    outliers += std::ranges::any_of(Must(Judge(runs)).rows(), &v1::FleetRow::outlier) ? 1 : 0;
    slow_groups += Must(Judge(runs, {.group_label = "zone"})).slow_groups().empty() ? 0 : 1;
  }
  std::printf("of %d fleets: %d with an outlier, %d with a slow group\n", kTrials, outliers,
              slow_groups);
  EXPECT_LE(outliers, 6);
  EXPECT_LE(slow_groups, 6);
}

TEST(Fleet, DoesNotTakeAGpusPlaceInItsHostForAFault) {
  Runs runs;
  for (const size_t hosts : {1, 3}) {
    Add(hosts, fmt::format("of{}-", hosts), "v100,gpus=8,switch=2", runs, kTopology);
    EXPECT_FALSE(std::ranges::any_of(Must(Judge(runs)).rows(), &v1::FleetRow::outlier));
  }
}

TEST(Fleet, DoesNotDrainAHostForItsLayout) {
  Runs runs;
  Add(5, "n", "v100,gpus=4", runs, kTopology);
  Add(1, "switched", "v100,gpus=4,switch=4", runs, kTopology);
  Add(1, "slow", "v100,gpus=4,switch=4,scale=0.5", runs, kTopology);
  const v1::FleetReport report = Must(Judge(runs));
  EXPECT_THAT(NodesIn(report, v1::NODE_STATE_NEEDS_ACTION), ElementsAre("slow0"));
  EXPECT_THAT(NodesIn(report, v1::NODE_STATE_SLOWER_THAN_PEERS), ElementsAre("switched0"));
}

TEST(Fleet, NeedsNoPeersToSeeLostLanes) {
  Runs runs;
  Add(3, "narrow", "v100,width=4", runs, "{'transfer': {'sizes': '64MiB'}}");
  const v1::FleetReport report = Must(Judge(runs));
  ASSERT_EQ(NodesIn(report, v1::NODE_STATE_NEEDS_ACTION).size(), 3U);
  EXPECT_EQ(report.nodes(0).likely_cause(), v1::CAUSE_LINK_TRAINED_DOWN);
}

TEST(Fleet, DoesNotAdviseABaselineForAGpuThatIsFarBelowItsPeers) {
  Runs runs;
  Add(6, "n", "v100", runs);
  Add(1, "slow", "v100,nvml=0,scale=0.2", runs);
  const v1::FleetNode worst = Must(Judge(runs)).nodes(0);
  EXPECT_EQ(worst.state(), v1::NODE_STATE_NEEDS_ACTION);
  EXPECT_THAT(worst.action(), testing::Not(HasSubstr("baseline")));
}

TEST(Fleet, NamesASlowGroupOnlyWhereTheHardwareIsAlike) {
  Runs runs;
  Add(5, "east", "h100", runs);
  Add(6, "west", "h100,scale=0.7", runs);
  Add(5, "old", "v100", runs);
  Add(5, "narrow", "h100,width=8", runs);
  const v1::FleetReport report = Must(Judge(runs, {.group_label = "kind"}));
  ASSERT_EQ(report.slow_groups_size(), 1);
  EXPECT_EQ(report.slow_groups(0).group(), "west");
  EXPECT_EQ(report.slow_groups(0).faster_group(), "east");
  EXPECT_NEAR(report.slow_groups(0).relative_speed(), 0.7, 0.03);
}

TEST(Fleet, RefusesALabelAGroupOrACaseThatItDoesNotHave) {
  Runs runs;
  Add(2, "n", "v100", runs);
  EXPECT_THAT(ErrorOf(Judge(runs, {.group_label = "nosuch"})), HasSubstr("--group-by"));
  EXPECT_THAT(ErrorOf(Judge(runs, {.reference = "nosuch"})), HasSubstr("--reference"));
  EXPECT_THAT(ErrorOf(Judge(runs, {.rank_case = "nosuch"})), HasSubstr("--rank-by"));
  EXPECT_THAT(ErrorOf(Judge(runs, {.prices = {{"nosuch", 1}}})), HasSubstr("--prices"));
  runs[0].set_simulated(false);
  EXPECT_THAT(ErrorOf(fleet::FleetDigest::Of(
                  {fleet::HostResult::Of(runs[0]), fleet::HostResult::Of(runs[1])})),
              HasSubstr("never compared"));
}

TEST(Ranking, HasAWinnerForOneGpuForTheWholeInstanceAndByCost) {
  Runs runs;
  Add(4, "one", "h100", runs, kTopology);
  Add(4, "eight", "v100,gpus=8", runs, kTopology);
  Add(4, "shared", "v100,gpus=8,switch=8", runs, kTopology);
  const v1::FleetReport report =
      Must(Judge(runs, {.group_label = "kind",
                        .reference = "one",
                        .prices = {{"one", 36}, {"eight", 72}, {"shared", 1.8}}}));
  std::vector<std::string> winners;
  for (const v1::Ranking& ranking : report.rankings()) winners.push_back(ranking.winner());
  EXPECT_THAT(winners, ElementsAre("one", "shared", "eight", "shared"));
  const v1::Standing& one = report.rankings(0).standings(0);
  const v1::Standing& whole = report.rankings(2).standings(0);
  EXPECT_FALSE(one.has_ratio());
  EXPECT_NEAR(whole.ratio(), whole.value() / one.value(), 1e-9);
  // $36 an hour is a cent a second.
  const auto& costs = report.rankings(1).standings();
  EXPECT_NEAR(std::ranges::find(costs, "one", &v1::Standing::group)->value(),
              0.01 * 1e12 / one.value(), 1e-9);
}

TEST(Ranking, SaysWhenThereIsNotEnoughToTell) {
  for (const auto& [hosts, answer] :
       {std::pair(1, "Not enough to tell a and b apart"), {20, "a wins"}}) {
    Runs runs;
    Add(hosts, "a", "h100", runs);
    Add(hosts, "b", "h100,scale=0.88", runs);
    EXPECT_THAT(AnswerOf(Must(Judge(runs, {.group_label = "kind"}))),
                testing::Contains(HasSubstr(answer)));
  }
}

TEST(Ranking, TimesAJobByEachGroupsQuickestStrategy) {
  const std::string spec =
      "{'advise': {'input_bytes': '64MB', 'output_bytes': '8MB', 'kernel_seconds': 0.001}}";
  Runs runs;
  Add(2, "old", "k80", runs, spec);
  Add(2, "new", "h100", runs, spec);
  const v1::FleetReport report = Must(Judge(runs, {.group_label = "kind"}));
  ASSERT_EQ(report.rankings_size(), 1);
  EXPECT_EQ(report.rankings(0).measure(), v1::MEASURE_TIME);
  EXPECT_EQ(report.rankings(0).winner(), "new");
  EXPECT_LT(report.rankings(0).standings(0).value(), report.rankings(0).standings(1).value());
  EXPECT_TRUE(report.rankings(0).standings(0).has_strategy());
}

}  // namespace
}  // namespace gpuferry
