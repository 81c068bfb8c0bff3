#include "server/daemon/runs/pruner.h"
#include "tests/support/fake_clock.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

constexpr double kDay = 86400;

class Ages : public testing::Test {
 protected:
  // Runs 1, 2 and so on, each stamped that many days before the present reading of the clock.
  RunAges Stored(const std::vector<double>& days_ago, double keep_days = 365) {
    std::vector<Creation> stored;
    stored.reserve(days_ago.size());
    for (const double days : days_ago) {
      stored.push_back({std::ssize(stored) + 1,
                        absl::ToUnixMicros(clock.WallTime() - absl::Seconds(days * kDay))});
    }
    return {{.seconds = keep_days * kDay}, stored, clock};
  }

  FakeClock clock;
};

TEST_F(Ages, RunsOfASteadyClockExpireOnTime) {
  std::vector<double> weekly;
  for (int week = 54; week >= 0; --week) weekly.push_back(7 * week);
  EXPECT_EQ(Stored(weekly).NewestExpired(55).serial, 2);
  EXPECT_EQ(Stored({0.6, 0.4}, 0.5).NewestExpired(2).serial, 1);
}

TEST_F(Ages, AJumpBetweenTwoStartsExpiresNothing) {
  EXPECT_EQ(Stored({732, 731, 730}).NewestExpired(3).serial, 0);
  EXPECT_EQ(Stored({732, 731, 0}).NewestExpired(3).serial, 0);
  EXPECT_EQ(Stored({21, 20}, 7).NewestExpired(2).serial, 0);
  // A host that booted in 1970, and one whose clock has been put right again.
  EXPECT_EQ(Stored({3, 20'000, 1}).NewestExpired(3).serial, 0);
  EXPECT_EQ(Stored({3, -730, 1}).NewestExpired(3).serial, 0);
}

TEST_F(Ages, OnlyTimeThatTheDaemonSeesPassCounts) {
  RunAges ages = Stored({1}, 10);
  clock.Jump(730 * kDay);
  EXPECT_EQ(ages.NewestExpired(2).serial, 0);
  clock.Sleep(730 * kDay);  // A virtual machine that is restored can find both clocks ahead.
  EXPECT_EQ(ages.NewestExpired(2).serial, 0);
  for (const auto& [hours, expired] : {std::pair(8 * 24, 0), {36, 1}, {24, 2}}) {
    for (int hour = 0; hour < hours; ++hour) {
      clock.Sleep(3600);
      ages.NewestExpired(2);
    }
    EXPECT_EQ(ages.NewestExpired(2).serial, expired);
  }
}

}  // namespace
}  // namespace gpuferry
