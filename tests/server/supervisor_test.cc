#include "server/daemon/runs/supervisor.h"

#include <csignal>

#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_worker.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr const char* kSucceeded = "{'done': {'ended': {'state': 'RUN_STATE_SUCCEEDED'}}}";
constexpr double kHangSeconds = 120;

class Supervision : public testing::Test {
 protected:
  v1::Ended Run(const Supervisor::StopRequest& stop = [] { return std::nullopt; }) {
    return supervisor.Run(
        {}, [&](const v1::Event&) { return ++events, sink_status; }, stop);
  }
  static std::optional<v1::Ended> Interrupt() {
    return EndedBy(v1::RUN_STATE_INTERRUPTED, absl::OkStatus());
  }

  FakeClock clock;
  FakeWorkers workers{clock};
  FakeObserver observer;
  Supervisor supervisor{workers.launcher(), kHangSeconds, clock, observer};
  int events = 0;
  absl::Status sink_status;
};

TEST_F(Supervision, OneWorkerServesRunsUntilItIsKilled) {
  for (const int launched : {1, 1, 2}) {
    if (launched == 2) supervisor.KillWorker();
    workers.Say("{'event': {'plan': {}}}");
    workers.Say(kSucceeded);
    EXPECT_EQ(Run().state(), v1::RUN_STATE_SUCCEEDED);
    EXPECT_EQ(workers.launched, launched);
  }
  EXPECT_EQ(events, 3);
  EXPECT_THAT(observer.losses, IsEmpty());
}

TEST_F(Supervision, APausedContainerIsNoHang) {
  int polls = 0;
  const auto pause_and_resume = [&] {
    if (++polls == 1) clock.Sleep(10 * kHangSeconds);
    if (polls == 5) workers.Say(kSucceeded);
    return std::nullopt;
  };
  EXPECT_EQ(Run(pause_and_resume).state(), v1::RUN_STATE_SUCCEEDED);
  EXPECT_THAT(observer.losses, IsEmpty());
}

TEST_F(Supervision, ACrashFailsThatRunAsOurFaultAndTheNextGetsANewWorker) {
  workers.Say("{'event': {'plan': {}}}");
  workers.crash = SIGSEGV;
  const v1::RunError error = Run().error();
  EXPECT_EQ(error.reason(), v1::ERROR_REASON_WORKER_CRASHED);
  EXPECT_EQ(error.fault(), v1::FAULT_GPUFERRY);
  EXPECT_THAT(error.message(), HasSubstr("signal 11"));
  workers.Say(kSucceeded);
  EXPECT_EQ(Run().state(), v1::RUN_STATE_SUCCEEDED);
  EXPECT_EQ(workers.launched, 2);
  EXPECT_THAT(observer.losses, ElementsAre(WorkerLoss::kCrash));
}

TEST_F(Supervision, AWorkerThatDiedWhileIdleIsReplacedBeforeTheNextJob) {
  workers.Say(kSucceeded);
  Run();
  workers.crash = SIGKILL;
  EXPECT_EQ(Run(Interrupt).state(), v1::RUN_STATE_INTERRUPTED);
  EXPECT_EQ(workers.launched, 2);
  EXPECT_THAT(observer.losses, ElementsAre(WorkerLoss::kCrash));
}

TEST_F(Supervision, OnlySilenceCountsAsAHang) {
  // Each poll takes 20 ms, so these last for 200 s.
  for (int i = 0; i < 10'000; ++i) workers.replies.emplace_back().set_heartbeat(true);
  EXPECT_EQ(Run().error().reason(), v1::ERROR_REASON_WORKER_HUNG);
  EXPECT_NEAR(clock.Now(), 200 + kHangSeconds, 0.1);
  EXPECT_EQ(workers.killed, 1);
  EXPECT_THAT(observer.losses, ElementsAre(WorkerLoss::kHang));
}

TEST_F(Supervision, NoSecondWorkerStartsBesideOneThatCannotBeKilled) {
  workers.survives_kill = true;
  Run();
  const v1::RunError error = Run().error();
  EXPECT_EQ(error.reason(), v1::ERROR_REASON_WORKER_STUCK);
  EXPECT_EQ(error.fault(), v1::FAULT_GPUFERRY);
  EXPECT_EQ(workers.launched, 1);
  workers.survives_kill = false;
  workers.Say(kSucceeded);
  EXPECT_EQ(Run().state(), v1::RUN_STATE_SUCCEEDED);
}

TEST_F(Supervision, AStopIsAskedForOnceAndEnforcedWithinASecond) {
  EXPECT_EQ(Run(Interrupt).state(), v1::RUN_STATE_INTERRUPTED);
  EXPECT_TRUE(supervisor.has_worker());
  workers.answers_cancel = false;
  EXPECT_EQ(Run(Interrupt).state(), v1::RUN_STATE_INTERRUPTED);
  EXPECT_LT(clock.Now(), 1);
  EXPECT_EQ(std::ranges::count_if(workers.requests, &worker::v1::Request::has_cancel), 2);
  EXPECT_THAT(observer.losses, ElementsAre(WorkerLoss::kCancel));
}

TEST_F(Supervision, AJobThatFinishesBeforeTheStopArrivesKeepsItsEnding) {
  workers.Say("{'heartbeat': true}");
  workers.Say(kSucceeded);
  EXPECT_EQ(Run(Interrupt).state(), v1::RUN_STATE_SUCCEEDED);
}

TEST_F(Supervision, AnEventThatCannotBeStoredFailsTheRun) {
  sink_status = Failure(v1::ERROR_REASON_HISTORY_UNUSABLE, "full");
  for (const char* reply : {"{'event': {'plan': {}}}", "{'event': {'plan': {}}}", kSucceeded})
    workers.Say(reply);
  EXPECT_EQ(Run().error().reason(), v1::ERROR_REASON_HISTORY_UNUSABLE);
  EXPECT_EQ(events, 1);
}

TEST_F(Supervision, AWorkerIsReplacedAfterACudaError) {
  workers.Say("{'done': {'ended': {'state': 'RUN_STATE_FAILED'}, 'retire': true}}");
  EXPECT_EQ(Run().state(), v1::RUN_STATE_FAILED);
  EXPECT_FALSE(supervisor.has_worker());
  EXPECT_THAT(observer.losses, ElementsAre(WorkerLoss::kCudaError));
}

TEST_F(Supervision, AProbeEndsWithAnInventoryAHangOrTheDaemonsStop) {
  workers.Say("{'inventory': {'environment': {'cpu': 'x'}}}");
  EXPECT_EQ(Must(supervisor.Probe([] { return false; })).environment().cpu(), "x");
  EXPECT_EQ(ReasonOf(supervisor.Probe([] { return false; }).status()),
            v1::ERROR_REASON_WORKER_HUNG);
  EXPECT_TRUE(absl::IsCancelled(supervisor.Probe([] { return true; }).status()));
}

}  // namespace
}  // namespace gpuferry
