// Since when a GPU has been bad, from scripted verdicts.
#include "lib/model/checks.h"
#include "lib/model/run.h"
#include "server/daemon/store/store.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using google::protobuf::Timestamp;

v1::Finding Judged(v1::Verdict verdict, v1::Cause cause = v1::CAUSE_UNSPECIFIED) {
  v1::Finding finding;
  finding.set_gpu(0);
  SetVerdict(verdict, cause, finding);
  return finding;
}

const v1::Finding kPass = Judged(v1::VERDICT_PASS);
const v1::Finding kSlow = Judged(v1::VERDICT_WARN, v1::CAUSE_LINK_TRAINED_DOWN);
const v1::Finding kWrong = Judged(v1::VERDICT_FAIL, v1::CAUSE_WRONG_DATA);
const v1::Finding kBusyGpu = Judged(v1::VERDICT_WARN, v1::CAUSE_OTHER_PROCESS);
const v1::Finding kBusyHost = Judged(v1::VERDICT_WARN, v1::CAUSE_HOST_MEMORY_BUSY);

class BadSpells : public testing::Test {
 protected:
  enum Kind { kStandard, kOwnFloors, kBeforeTheField };

  // Stores a check. Returns the number, from 1, of the check that its spell began with, or else 0.
  int Check(v1::Finding finding, Kind kind = kStandard) {
    const std::string id = std::to_string(ends.size() + 1);
    v1::Event event;
    event.set_run_id(id);
    event.mutable_queued()->mutable_spec()->mutable_check()->set_standard(kind != kOwnFloors);
    EXPECT_OK(store->Create(event, ""));
    event.mutable_started()->mutable_environment()->add_devices()->set_uuid(uuid);
    EXPECT_OK(store->Append(id, event));
    for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
      *event.mutable_measurement() = Headline(direction);
      EXPECT_OK(store->Append(id, event));
    }
    if (kind != kBeforeTheField) {
      EXPECT_OK(store->AddBadSince(id, finding));
    }
    *event.mutable_finding() = finding;
    EXPECT_OK(store->Append(id, event));
    *event.mutable_ended() = EndedBy(v1::RUN_STATE_SUCCEEDED, absl::OkStatus());
    EXPECT_OK(store->Append(id, event));
    ends.push_back(Must(store->Summary(id)).end_time());
    return finding.has_bad_since_time() ? NumberOf(finding.bad_since_time()) : 0;
  }

  int NumberOf(const Timestamp& end) const {
    const auto found = std::ranges::find(ends, end.SerializeAsString(),
                                         [](const auto& time) { return time.SerializeAsString(); });
    return static_cast<int>(found - ends.begin()) + 1;
  }

  static v1::Measurement Headline(v1::Direction direction) {
    v1::Measurement m;
    m.set_experiment(v1::EXPERIMENT_CHECK);
    m.set_direction(direction);
    m.set_memory(v1::MEMORY_PINNED);
    m.set_bytes(kCheckBytes);
    m.set_status(v1::MEASUREMENT_STATUS_OK);
    m.set_median_seconds(1);
    m.set_bytes_per_second(kCheckBytes);
    return m;
  }

  void Keep(uint64_t runs) { EXPECT_TRUE(Must(store->Prune(runs, {}))); }

  ScratchFolder folder;
  std::unique_ptr<Store> store = Must(Store::Open(folder.path() + "/history.db"));
  std::string uuid = "GPU-a";
  std::vector<Timestamp> ends;
};

TEST_F(BadSpells, LastFromTheFirstBadCheckToAPassWhateverTheCause) {
  EXPECT_EQ(Check(kPass), 0);
  EXPECT_EQ(Check(kSlow), 0);
  EXPECT_EQ(Check(kWrong), 2);
  EXPECT_EQ(NumberOf(Must(store->LatestCheck(uuid))->bad_since_time()), 2);
  EXPECT_EQ(Check(kPass), 0);
  EXPECT_EQ(Check(kSlow), 0);
  EXPECT_EQ(Check(kSlow), 5);
  uuid = "GPU-b";
  EXPECT_EQ(Check(kSlow), 0);
}

TEST_F(BadSpells, AreNeitherStartedNorEndedByOtherWork) {
  for (const v1::Finding& finding : {kBusyGpu, kBusyHost, kBusyHost, kSlow})
    EXPECT_EQ(Check(finding), 0);
  for (const v1::Finding& finding : {kBusyGpu, kBusyHost, kSlow}) EXPECT_EQ(Check(finding), 4);
}

TEST_F(BadSpells, OutlastRetention) {
  Check(kSlow);
  for (const v1::Finding& finding : {kSlow, kBusyGpu, kBusyGpu, kBusyHost, kWrong}) {
    EXPECT_EQ(Check(finding), 1);
    Keep(1);
  }
}

TEST_F(BadSpells, DoNotReachBackToAnOldBaseline) {
  Check(kSlow);
  ASSERT_OK(store->SetBaseline("1", true));
  Check(kPass);
  Check(kWrong);
  Keep(2);
  EXPECT_EQ(Check(kWrong), 3);
}

TEST_F(BadSpells, AreFoundInAHistoryFromBeforeTheField) {
  for (const v1::Finding& finding : {kSlow, kPass, kBusyHost, kSlow, kBusyHost, kWrong})
    Check(finding, kBeforeTheField);
  EXPECT_EQ(Check(kSlow), 4);
}

TEST_F(BadSpells, StartWithTheFirstSlowCheckEvenIfThatPassed) {
  Check(kPass);
  Check(kPass);
  v1::Finding slower = Judged(v1::VERDICT_WARN, v1::CAUSE_SLOWER_THAN_BASELINE);
  *slower.mutable_usual()->mutable_slower_since_time() = ends[0];
  EXPECT_EQ(Check(slower), 1);
  EXPECT_EQ(Check(kWrong), 1);
}

TEST_F(BadSpells, FollowTheDaemonsFloorsAndNotAUsers) {
  v1::Finding strict = Judged(v1::VERDICT_FAIL, v1::CAUSE_UNKNOWN);
  strict.set_standard_verdict(v1::VERDICT_PASS);
  v1::Finding lenient = kPass;
  lenient.set_standard_verdict(v1::VERDICT_FAIL);
  Check(strict, kOwnFloors);
  EXPECT_EQ(Check(kSlow), 0);
  Check(lenient, kOwnFloors);
  EXPECT_EQ(NumberOf(Must(store->LatestCheck(uuid))->bad_since_time()), 2);
  Check(strict, kOwnFloors);
  EXPECT_FALSE(Must(store->LatestCheck(uuid))->has_bad_since_time());
  EXPECT_EQ(Check(kSlow), 0);
}

}  // namespace
}  // namespace gpuferry
