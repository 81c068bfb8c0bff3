#include "lib/connect/retry.h"

#include "lib/connect/login_pacer.h"
#include "lib/connect/ssh_command.h"
#include "lib/model/errors.h"
#include "tests/support/fake_clock.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

class Retries : public testing::Test, public connect::Dialer {
 protected:
  absl::Status Dial() override { return ++dials, dial_status; }
  bool CanReconnect() const override { return reconnects; }

  // Gives each of `answers` in turn, and then the last for ever.
  absl::Status Answer() { return answers[std::min(calls++, answers.size() - 1)]; }
  absl::Status Connect(bool redial = true) {
    return connect::ConnectWithRetry(*this, clock, 10, redial, [&] { return Answer(); });
  }
  // The first `progressing` attempts each receive something, after 50 s.
  absl::Status Call(size_t progressing = 0) {
    return connect::CallWithRetry(*this, clock, {60, 1, [&] { ++outages; }}, [&](bool& progressed) {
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

// A login made inside another's attempt stands for one on another thread.
class Logins : public testing::Test {
 protected:
  absl::Status LogInAfter(double seconds) {
    return pacer.LogIn(
        10, [&](const connect::LoginPacer::KeepWaiting& keep_waiting, bool& /*dropped*/) {
          clock.Sleep(seconds);
          return keep_waiting();
        });
  }

  // Returns when each of `count` logins that never end was begun.
  std::vector<double> BeginSilent(size_t count) {
    std::vector<double> starts;
    const connect::LoginPacer::Attempt attempt = [&](const auto& /*keep_waiting*/,
                                                     bool& /*dropped*/) {
      starts.push_back(clock.Now());
      return starts.size() < count ? pacer.LogIn(10, attempt) : failed;
    };
    EXPECT_EQ(pacer.LogIn(10, attempt), failed);
    return starts;
  }

  // `meanwhile` runs in each attempt, and returns whether it is dropped.
  absl::Status Drop(const std::function<bool()>& meanwhile) {
    return pacer.LogIn(10, [&](const auto& /*keep_waiting*/, bool& dropped) {
      dropped = meanwhile();
      return dropped ? failed : absl::OkStatus();
    });
  }

  const absl::Status failed = absl::UnavailableError("failed");
  FakeClock clock;
  bool interrupted = false;
  connect::LoginPacer pacer{clock, [this] { return interrupted; }};
};

TEST_F(Logins, BeginEightAtOnceAndSilentOnesDoubleThatEachSecond) {
  const std::vector<double> starts = BeginSilent(248);
  EXPECT_EQ(std::ranges::count(starts, 0), 8);
  EXPECT_NEAR(starts.back(), 4, 0.3);
}

TEST_F(Logins, SuccessesWidenTheWindowAndADropHalvesIt) {
  for (int i = 0; i < 32; ++i) ASSERT_OK(LogInAfter(0));
  ASSERT_OK(Drop([first = true]() mutable { return std::exchange(first, false); }));
  const std::vector<double> starts = BeginSilent(50);
  EXPECT_EQ(std::ranges::count(starts, starts[0]), 21);
}

TEST_F(Logins, TheTimeoutAllowsForTheSlowestSuccess) {
  EXPECT_TRUE(absl::IsDeadlineExceeded(LogInAfter(15)));
  EXPECT_OK(LogInAfter(9));
  EXPECT_OK(LogInAfter(15));
  EXPECT_TRUE(absl::IsDeadlineExceeded(LogInAfter(26)));
}

TEST_F(Logins, ADroppedOneIsRepeatedForAsLongAsOthersSucceed) {
  EXPECT_EQ(Drop([] { return true; }), failed);
  EXPECT_GE(clock.Now(), 10);
  EXPECT_OK(Drop([&] { return LogInAfter(0).ok() && clock.Now() < 100; }));
}

TEST_F(Logins, TheTimeoutRunsFromTheLastSignOfCongestion) {
  EXPECT_OK(
      pacer.LogIn(10, [&](const connect::LoginPacer::KeepWaiting& keep_waiting, bool& /*dropped*/) {
        clock.Sleep(9);
        EXPECT_OK(Drop([first = true]() mutable { return std::exchange(first, false); }));
        clock.Sleep(9);
        return keep_waiting();
      }));
}

TEST_F(Logins, AnInterruptEndsTheRetries) {
  EXPECT_TRUE(absl::IsCancelled(Drop([&] { return interrupted = true; })));
}

TEST(SshErrors, OnlyAHangUpBeforeAnyLoginIsADrop) {
  const std::string closed = "Connection closed by UNKNOWN port 65535\r\n";
  const std::string early = "kex_exchange_identification: Connection closed by remote host\r\n";
  EXPECT_TRUE(connect::ReadComplaint(early + closed).dropped);
  EXPECT_TRUE(connect::ReadComplaint("ssh_exchange_identification: read: Connection reset by peer")
                  .dropped);
  EXPECT_FALSE(connect::ReadComplaint("Access denied: you have no job here\n" + closed).dropped);
  EXPECT_FALSE(connect::ReadComplaint("Connection timed out during banner exchange\n").dropped);
  EXPECT_FALSE(connect::ReadComplaint("Host key verification failed.\n" + early + closed).dropped);
  EXPECT_EQ(connect::ReadComplaint("Authenticated to a\nerror: b\nTransferred: sent 1\n").cause,
            "error: b");
}

}  // namespace
}  // namespace gpuferry
