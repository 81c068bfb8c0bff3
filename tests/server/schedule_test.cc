#include "server/daemon/runs/schedule.h"

#include "tests/support/properties.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

std::vector<v1::Device> TwoGpus(bool first_is_busy) {
  std::vector<v1::Device> devices(2);
  devices[1].set_index(1);
  if (first_is_busy) devices[0].set_used_by("a job");
  return devices;
}

Schedule Hourly(std::optional<double> last_run, uint64_t seed = 1) {
  Schedule schedule = Must(Schedule::Parse("1h"));
  schedule.Start(0, last_run, seed);
  return schedule;
}

TEST(Schedule, ABusyGpuIsCheckedInItsNextGap) {
  Schedule schedule = Hourly(std::nullopt);
  const v1::RunSpec first = schedule.Due(100, TwoGpus(true)).value();
  EXPECT_THAT(first.gpus(), ElementsAre("1"));
  EXPECT_EQ(first.when_busy(), v1::WHEN_BUSY_YIELD);
  schedule.Ended(first, v1::RUN_STATE_SUCCEEDED);
  EXPECT_EQ(schedule.NextProbe(100), 110);
  EXPECT_FALSE(schedule.Due(110, TwoGpus(true)).has_value());
  schedule.Ended(schedule.Due(120, TwoGpus(false)).value(), v1::RUN_STATE_BUSY);
  EXPECT_THAT(schedule.Due(130, TwoGpus(false)).value().gpus(), ElementsAre("0"));
}

TEST(Schedule, AGpuThatMayBeBusyWaitsForOneMoreProbe) {
  Schedule schedule = Hourly(std::nullopt);
  std::vector<v1::Device> devices = TwoGpus(false);
  devices[0].set_occupancy(v1::OCCUPANCY_UNKNOWN);
  const v1::RunSpec first = schedule.Due(100, devices).value();
  EXPECT_THAT(first.gpus(), ElementsAre("1"));
  schedule.Ended(first, v1::RUN_STATE_SUCCEEDED);
  EXPECT_THAT(schedule.Due(110, devices).value().gpus(), ElementsAre("0"));
}

TEST(Schedule, LeavesAnExclusiveGpuAloneAndStillChecksAHostWithNone) {
  std::vector<v1::Device> devices = TwoGpus(false);
  devices[0].set_exclusive_process(true);
  EXPECT_THAT(Hourly(std::nullopt).Due(100, devices).value().gpus(), ElementsAre("1"));
  Schedule schedule = Hourly(std::nullopt);
  EXPECT_TRUE(schedule.Due(100, {}).has_value());
  EXPECT_FALSE(schedule.Due(110, {}).has_value());
}

TEST(Schedule, MissedRunsDoNotPileUp) {
  Schedule schedule = Hourly(std::nullopt);
  schedule.Ended(schedule.Due(86400, TwoGpus(false)).value(), v1::RUN_STATE_SUCCEEDED);
  EXPECT_FALSE(schedule.Due(86401, TwoGpus(false)).has_value());
  EXPECT_NEAR(schedule.NextProbe(86401), 86400 + 3600, 180);
}

TEST(Schedule, ARestartKeepsTheRhythmAndHostsDoNotKeepStep) {
  EXPECT_NEAR(Hourly(-600).NextProbe(0), 3030, 30);
  std::set<double> first_looks;
  for (uint64_t seed = 0; seed < 20; ++seed)
    first_looks.insert(Hourly(std::nullopt, seed).NextProbe(0));
  EXPECT_EQ(first_looks.size(), 20U);
}

TEST(Schedule, IsASpecToRunOrAnError) {
  EXPECT_TRUE(Must(Schedule::Parse("1d:heat")).spec().has_offload());
  EXPECT_PROPERTY([] {
    const absl::StatusOr<Schedule> schedule = Schedule::Parse(Mangled("30m:matmul-overlap"));
    RC_ASSERT((schedule.ok() ? schedule->spec().experiment_case() != 0
                             : absl::IsInvalidArgument(schedule.status())));
  });
}

}  // namespace
}  // namespace gpuferry
