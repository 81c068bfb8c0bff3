#include "client/connect/retry.h"

#include "common/model/errors.h"
#include "tests/support/fake_clock.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

class Retries : public testing::Test, public Dialer {
 protected:
  absl::Status Dial() override { return ++dials, dial_status; }
  bool CanReconnect() const override { return reconnects; }

  // Gives each of `answers` in turn, and then the last for ever.
  absl::Status Answer() { return answers[std::min(calls++, answers.size() - 1)]; }
  absl::Status Connect(bool redial = true) {
    return ConnectWithRetry(*this, clock, {10, redial}, [&] { return Answer(); });
  }
  // The first `progressing` attempts each receive something, after 50 s.
  absl::Status Call(size_t progressing = 0) {
    return CallWithRetry(*this, clock, {60, 1, [&] { ++outages; }}, [&](bool& progressed) {
      progressed = calls < progressing;
      if (progressed) clock.Sleep(50);
      return Answer();
    });
  }

  const absl::Status lost = absl::UnavailableError("connection refused");
  const absl::Status starting = Failure(v1::ERROR_REASON_DAEMON_STARTING, "in any words");
  FakeClock clock;
  std::vector<absl::Status> answers;
  absl::Status dial_status;
  bool reconnects = true;
  size_t calls = 0;
  int dials = 0;
  int outages = 0;
};

TEST_F(Retries, AnAbsentDaemonIsTriedTwiceWithoutWaiting) {
  answers = {lost};
  EXPECT_EQ(Connect(), lost);
  EXPECT_EQ(dials, 2);
  EXPECT_EQ(Connect(/*redial=*/false), lost);
  EXPECT_EQ(dials, 3);
  EXPECT_EQ(clock.Now(), 0);
}

TEST_F(Retries, AStartingDaemonIsWaitedForUntilTheTimeout) {
  answers = {starting, starting, absl::OkStatus(), starting};
  EXPECT_OK(Connect());
  EXPECT_EQ(dials, 1);
  EXPECT_EQ(Connect(), starting);
  EXPECT_NEAR(clock.Now(), 10, 0.2);
}

TEST_F(Retries, ARefusalIsNotRepeated) {
  answers = {absl::UnauthenticatedError("wrong"), Failure(v1::ERROR_REASON_QUEUE_FULL, "full")};
  EXPECT_EQ(Connect(), answers[0]);
  EXPECT_EQ(Call(), answers[1]);
  EXPECT_EQ(calls, 2U);
}

TEST_F(Retries, ALostConnectionIsMadeAgainAndAnnouncedOnce) {
  answers = {absl::CancelledError(), lost, absl::DeadlineExceededError(""), absl::OkStatus()};
  EXPECT_OK(Call());
  EXPECT_EQ(dials, 3);
  EXPECT_EQ(outages, 1);
}

TEST_F(Retries, TheTimeoutRunsFromTheLastProgress) {
  answers = {lost};
  EXPECT_EQ(Call(/*progressing=*/3), lost);
  EXPECT_NEAR(clock.Now(), 3 * 51 + 60, 1.5);
  EXPECT_EQ(outages, 3);
}

TEST_F(Retries, NoCallIsMadeOverADialThatFailed) {
  answers = {lost};
  dial_status = absl::UnavailableError("ssh exited");
  EXPECT_EQ(Call(), dial_status);
  EXPECT_EQ(calls, 1U);
}

TEST_F(Retries, APrivateDaemonIsNotWaitedFor) {
  answers = {lost};
  reconnects = false;
  EXPECT_EQ(Call(), lost);
  EXPECT_EQ(dials, 0);
}

}  // namespace
}  // namespace gpuferry
