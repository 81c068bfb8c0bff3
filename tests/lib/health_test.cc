// When a GPU and its node are fit, from scripted evidence and simulated hosts.
#include "lib/analysis/health/health.h"

#include <gmock/gmock.h>

#include <map>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/health_summary.h"
#include "lib/model/names.h"
#include "tests/support/properties.h"
#include "tests/support/simulated.h"

namespace gpuferry::health {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

google::protobuf::Timestamp At(int64_t seconds) {
  google::protobuf::Timestamp time;
  time.set_seconds(seconds);
  return time;
}

const std::map<std::string, std::pair<v1::Verdict, v1::Cause>> kChecks = {
    {"pass", {v1::VERDICT_PASS, v1::CAUSE_UNSPECIFIED}},
    {"warn", {v1::VERDICT_WARN, v1::CAUSE_THROTTLING}},
    {"unjudged", {v1::VERDICT_WARN, v1::CAUSE_LINK_UNKNOWN}},
    {"hidden-path", {v1::VERDICT_WARN, v1::CAUSE_PATH_HIDDEN}},
    {"busy", {v1::VERDICT_WARN, v1::CAUSE_HOST_MEMORY_BUSY}},
    {"fail", {v1::VERDICT_FAIL, v1::CAUSE_LINK_TRAINED_DOWN}},
    {"misplaced", {v1::VERDICT_FAIL, v1::CAUSE_WRONG_NUMA_NODE}},
    {"wrong", {v1::VERDICT_FAIL, v1::CAUSE_WRONG_DATA}},
};

GpuRecord Step(GpuRecord record, const std::string& name, int64_t time) {
  if (name == "clear") return Advance(record, {.kind = Evidence::kClearing, .time = At(time)});
  if (name == "loss") return Advance(record, {Evidence::kLoss});
  if (name == "doubt") return Advance(record, {Evidence::kDoubt, v1::CAUSE_WRONG_DATA, At(time)});
  v1::CheckRecord check;
  SetVerdict(kChecks.at(name).first, kChecks.at(name).second, check);
  check.set_run_id(std::to_string(time));
  *check.mutable_time() = At(time);
  check.mutable_environment()->add_devices();
  check.set_h2d_bytes_per_second(1e9);
  check.set_d2h_bytes_per_second(1e9);
  check.set_beside_other_work(name == "busy");
  return Advance(std::move(record), EvidenceOf(check));
}

// Step N of the story, from 1, happens at second N.
GpuRecord After(const std::string& story, GpuRecord record = {}) {
  record.mutable_health()->set_fitness(v1::FITNESS_UNKNOWN);
  int64_t time = 0;
  for (const std::string& name : Split(story, ' ')) record = Step(record, name, ++time);
  return record;
}

TEST(Advance, FollowsThePolicy) {
  const std::vector<std::pair<std::string, std::string>> stories = {
      {"pass", "fit"},
      {"unjudged", "fit"},
      {"pass warn warn", "fit"},
      {"pass busy", "fit"},
      {"busy", "unknown"},
      {"pass fail", "suspect"},
      {"pass warn fail", "suspect"},
      {"pass fail busy", "suspect"},
      {"fail pass fail", "suspect"},
      {"fail warn", "suspect"},
      {"fail warn fail", "unfit"},
      {"fail busy fail", "unfit"},
      {"fail fail warn unjudged busy doubt loss", "unfit"},
      {"fail fail pass", "fit"},
      {"fail fail hidden-path", "fit"},
      {"pass misplaced misplaced", "unknown"},
      {"pass doubt doubt", "unknown"},
      {"doubt fail", "suspect"},
      {"doubt pass", "fit"},
      {"pass loss", "unknown"},
      {"pass wrong", "unfit"},
      {"wrong pass hidden-path fail pass loss pass", "unfit"},
      {"wrong clear", "unknown"},
      {"wrong clear pass", "fit"},
      {"fail clear fail", "suspect"},
  };
  for (const auto& [story, expected] : stories) {
    const v1::GpuHealth health = After(story).health();
    EXPECT_EQ(health.suspect() ? "suspect" : NameOf(health.fitness()), expected) << story;
  }
}

TEST(Advance, ASpellLastsFromTheFirstBadEvidenceToAPassOrAClearing) {
  const auto span = [](const std::string& story) {
    const v1::BadSpell spell = After(story).health().spell();
    return std::pair(spell.start_time().seconds(), spell.end_time().seconds());
  };
  EXPECT_EQ(span("pass busy unjudged"), std::pair(0L, 0L));
  EXPECT_EQ(span("busy warn busy fail wrong pass"), std::pair(2L, 0L));
  EXPECT_EQ(span("warn fail pass pass"), std::pair(1L, 3L));
  EXPECT_EQ(span("warn pass fail"), std::pair(3L, 0L));
  EXPECT_EQ(span("wrong pass clear"), std::pair(1L, 3L));
}

TEST(Advance, OnlyAnOperatorEndsWrongDataAndOnlyAPassAnyOtherFailure) {
  std::vector<std::string> names = {"clear", "loss", "doubt"};
  for (const auto& [name, check] : kChecks) names.push_back(name);
  EXPECT_PROPERTY([&] {
    GpuRecord record;
    bool wrong_data = false;
    int failures = 0;
    for (int64_t time = 1; time < 40; ++time) {
      const std::string& name = names[Below(names.size())];
      record = Step(record, name, time);
      wrong_data = name == "wrong" || (wrong_data && name != "clear");
      failures += name == "fail" ? 1 : 0;
      if (name == "pass" || name == "hidden-path" || name == "clear") failures = 0;
      const v1::Fitness fitness = record.health().fitness();
      RC_ASSERT((fitness == v1::FITNESS_UNFIT) == (wrong_data || failures > 1));
      RC_ASSERT((failures == 0 || fitness != v1::FITNESS_FIT));
    }
  });
}

class Host : public testing::Test {
 protected:
  // Probes the host, and returns the numbers of its missing GPUs.
  std::vector<uint32_t> Probe(const std::string& simulation, uint32_t expect_gpus = 0) {
    v1::Environment host = InventoryOf(simulation).environment();
    host.set_simulation(simulation);
    TakeRollCall(WithMissingGpus(host, records, expect_gpus), At(1), records);
    std::vector<uint32_t> missing;
    for (const GpuRecord& record : records) {
      if (record.presence() == stored::v1::PRESENCE_MISSING)
        missing.push_back(record.device().index());
    }
    return missing;
  }

  void Tell(const std::vector<std::string>& stories) {
    for (size_t i = 0; i < stories.size(); ++i) records.at(i) = After(stories[i], records[i]);
  }

  Node Judge(int64_t now = 10, const std::string& trouble = "") const {
    return JudgeNode(records, {absl::FromUnixSeconds(now), 3600, trouble});
  }
  v1::Fitness Fitness(int64_t now = 10, const std::string& trouble = "") const {
    return Judge(now, trouble).health.fitness();
  }

  Records records;
};

TEST_F(Host, FewerGpusThanTheBusThePastOrTheOperatorExpectsAreMissing) {
  EXPECT_THAT(Probe("v100,gpus=4,unlisted=1"), ElementsAre(3));
  EXPECT_THAT(Probe("v100,gpus=4,lost=1"), ElementsAre(1));
  EXPECT_THAT(Probe("v100,gpus=4", 4), IsEmpty());
  EXPECT_THAT(Probe("v100,gpus=3"), ElementsAre(3));
  EXPECT_THAT(Probe("v100,gpus=3"), ElementsAre(3));
  EXPECT_THAT(Probe("v100,gpus=3", 5), ElementsAre(3, 4));
  EXPECT_THAT(Probe("v100,gpus=4"), IsEmpty());
  EXPECT_THAT(Probe("v100,gpus=3,seed=2"), ElementsAre(3));
}

TEST_F(Host, OneLossIsCountedOnceAndKeepsItsCardsRecord) {
  Probe("v100,gpus=4");
  const std::string uuid = records[1].device().uuid();
  for (const char* loss : {"v100,gpus=4,unlisted=1", "v100,gpus=4,lost=1"}) {
    EXPECT_EQ(Probe(loss, 4).size(), 1U);
    EXPECT_EQ(records.size(), 4U);
    EXPECT_EQ(records[1].presence(), stored::v1::PRESENCE_MISSING);
    EXPECT_EQ(records[1].device().uuid(), uuid);
  }
}

TEST_F(Host, AMissingGpuNeverTakesTheNumberOfOneThatIsThere) {
  Probe("v100,gpus=4");
  v1::Environment host = InventoryOf("v100,gpus=4,hidden=1").environment();
  host.clear_other_devices();
  host = WithMissingGpus(host, records, 0);
  ASSERT_EQ(host.other_devices_size(), 1);
  EXPECT_EQ(host.other_devices(0).index(), 3U);
  EXPECT_EQ(host.other_devices(0).uuid(), records[1].device().uuid());
}

TEST_F(Host, AHiddenGpuAReplacedCardAndAnotherKindOfMachineAreNoLoss) {
  for (const char* host : {"v100,gpus=4", "v100,gpus=4,hidden=2", "v100,gpus=4,seed=2"})
    EXPECT_THAT(Probe(host, 4), IsEmpty()) << host;
  EXPECT_THAT(Probe("h100"), IsEmpty());
  EXPECT_EQ(records.size(), 1U);
}

TEST_F(Host, ADriverThatRenamesTheCardsHidesNoLoss) {
  Probe("v100,gpus=2");
  for (GpuRecord& record : records) record.mutable_device()->set_name("V100-SXM2");
  EXPECT_THAT(Probe("v100"), ElementsAre(1));
}

TEST_F(Host, AHiddenGpuThatMayBeDeadDoesNotCountAsExpected) {
  EXPECT_THAT(Probe("v100,gpus=8,unlisted=7,hidden=7"), IsEmpty());
  EXPECT_THAT(Probe("v100,gpus=8,unlisted=7,hidden=7", 7), IsEmpty());
  EXPECT_THAT(Probe("v100,gpus=8,unlisted=7,hidden=7", 8), ElementsAre(7));
}

TEST_F(Host, NothingIsMissingWhileNoGpuIsWithinReach) {
  Probe("v100");
  EXPECT_THAT(Probe("v100,driver=0", 2), IsEmpty());
  EXPECT_THAT(Probe("v100,unlisted=0,hidden=0", 2), IsEmpty());
}

TEST_F(Host, ACardThatMovedWrongDataIsUnfitWhetherHiddenOrPutBack) {
  Probe("v100,gpus=2");
  Tell({"pass", "wrong"});
  Probe("v100,gpus=2,hidden=1");
  EXPECT_EQ(Fitness(), v1::FITNESS_UNFIT);
  Probe("v100,gpus=2,seed=2");
  EXPECT_EQ(Fitness(), v1::FITNESS_UNKNOWN);
  Probe("v100,gpus=2");
  EXPECT_EQ(Fitness(), v1::FITNESS_UNFIT);
}

TEST_F(Host, IsFitOnlyIfEveryGpuIsAndNamesTheWorstCause) {
  Probe("v100,gpus=2");
  Tell({"pass", "busy"});
  EXPECT_EQ(Fitness(), v1::FITNESS_UNKNOWN);
  EXPECT_THAT(Judge().problem.value_or(Problem()).gpus, ElementsAre(1));
  Tell({"pass", "pass"});
  EXPECT_EQ(Fitness(), v1::FITNESS_FIT);
  EXPECT_FALSE(Judge().problem.has_value());
  Tell({"pass", "pass warn"});
  EXPECT_EQ(Fitness(), v1::FITNESS_FIT);
  EXPECT_EQ(Judge().health.cause(), v1::CAUSE_THROTTLING);
  Tell({"pass pass wrong", "fail fail"});
  EXPECT_EQ(Judge().health.cause(), v1::CAUSE_WRONG_DATA);
  EXPECT_EQ(Judge().health.bad_since_time().seconds(), 2);
}

TEST_F(Host, AgeAndOurOwnTroubleEndAPassAndNoFault) {
  Probe("v100");
  Tell({"pass"});
  EXPECT_EQ(Fitness(3601), v1::FITNESS_FIT);
  for (const auto& [story, fitness] :
       {std::pair("pass", v1::FITNESS_UNKNOWN), std::pair("wrong", v1::FITNESS_UNFIT)}) {
    Tell({story});
    EXPECT_EQ(Fitness(3602), fitness);
    EXPECT_EQ(Fitness(-3600), fitness);
    EXPECT_EQ(Fitness(10, "the history is damaged"), fitness);
  }
}

TEST(HealthSummary, IsOneShortLineOfUtf8) {
  EXPECT_TRUE(rc::check([](const std::string& text, uint8_t wide_letters) {
    std::string why;
    for (int i = 0; i < wide_letters % 40; ++i) why += "語";
    const std::string line = HealthSummary(v1::FITNESS_UNKNOWN, true, why + text, "look");
    RC_ASSERT(line.size() < size_t{80});
    RC_ASSERT(line == CleanUtf8(line));
    RC_ASSERT(line.find('\n') == std::string::npos);
  }));
}

}  // namespace
}  // namespace gpuferry::health
