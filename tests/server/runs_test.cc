// The run thread's parts, one at a time, with a fake clock and scripted workers.

#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "server/daemon/runs/run_loop.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_worker.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

using testing::ElementsAre;

class Runs : public testing::Test {
 protected:
  void SetUp() override { inventory.RecordProbe(InventoryOf("v100,gpus=2")); }

  static v1::Environment SimulatedHost() {
    v1::Environment host;
    host.set_simulation("v100");
    return host;
  }
  RunQueue NewQueue(bool durable, const Policy& policy = TestPolicy()) {
    return {policy, durable, inventory, *store, log, observer};
  }
  std::string Submit(const std::string& spec = "{'check': {}}") {
    return Must(queue.Submit(SpecOf(spec), ""));
  }
  v1::RunState StateOf(const std::string& id) { return Must(store->Summary(id)).state(); }
  // Takes the next run through the executor, and returns it as stored.
  v1::Run ExecuteNext() {
    const QueuedRun next = queue.Take(0).value();
    queue.Finish(next, executor.Execute(next, [&] { return queue.StopRequest(); }), 0);
    v1::Run run;
    for (const v1::Event& event : Must(store->Events(next.id, 0, 100)).events)
      ApplyEvent(event, run);
    return run;
  }
  void Succeed() { workers.Say("{'done': {'ended': {'state': 'RUN_STATE_SUCCEEDED'}}}"); }

  ScratchFolder folder;
  FakeClock clock;
  FakeWorkers workers{clock};
  FakeObserver observer;
  std::unique_ptr<Store> store = Must(Store::Open(folder.path() + "/history.db"));
  EventLog log{*store};
  DeviceInventory inventory{SimulatedHost()};
  NodeHealth node{86400, inventory, *store};
  RunQueue queue = NewQueue(true);
  Supervisor supervisor{workers.launcher(), 1000, clock, observer};
  RunExecutor executor{TestPolicy(), folder.path(), inventory, *store, log, supervisor, clock};
};

TEST_F(Runs, TheInventoryKeepsWhatARunMeasuredAndSurvivesAFailedProbe) {
  EXPECT_EQ(ReasonOf(DeviceInventory(v1::Environment()).Get().status()),
            v1::ERROR_REASON_DAEMON_STARTING);
  v1::Device measured = Must(inventory.Get()).environment().devices(1);
  measured.mutable_link()->set_width(4);
  inventory.RecordRun(measured);
  inventory.RecordProbe(InventoryOf("v100,gpus=2"));
  inventory.RecordProbe(absl::InternalError("crashed"));
  EXPECT_EQ(Must(inventory.Get()).environment().devices(1).link().width(), 4U);
  EXPECT_FALSE(Must(inventory.Get()).environment().devices(0).has_link());
}

TEST_F(Runs, AFullQueueRefusesNewRunsButAnswersARetry) {
  Policy policy = TestPolicy();
  policy.limits.queued_runs = 1;
  RunQueue small = NewQueue(true, policy);
  const v1::RunSpec spec = SpecOf("{'check': {}}");
  const std::string first = Must(small.Submit(spec, "a"));
  EXPECT_EQ(ReasonOf(small.Submit(spec, "b").status()), v1::ERROR_REASON_QUEUE_FULL);
  EXPECT_EQ(Must(small.Submit(spec, "a")), first);
}

TEST_F(Runs, AfterARestartWaitingRunsGoOnUnlessTheDaemonIsPrivate) {
  const std::string waiting = Submit();
  queue.Close();
  RunQueue restarted = NewQueue(true);
  ASSERT_OK(restarted.Recover());
  EXPECT_EQ(restarted.Take(0).value().id, waiting);
  ASSERT_OK(NewQueue(false).Recover());
  EXPECT_EQ(StateOf(waiting), v1::RUN_STATE_INTERRUPTED);
}

TEST_F(Runs, ATimeoutIsTheRequestsFaultUnlessTheGpuWasBusy) {
  Submit("{'check': {}, 'timeout_seconds': 30}");
  EXPECT_EQ(ExecuteNext().error().fault(), v1::FAULT_REQUEST);
  EXPECT_NEAR(clock.Now(), 30, 0.1);
  Submit("{'check': {}, 'timeout_seconds': 30}");
  workers.Say("{'event': {'waiting': {'reason': 'GPU 0 is in use'}}}");
  const v1::Run busy = ExecuteNext();
  EXPECT_EQ(busy.state(), v1::RUN_STATE_BUSY);
  EXPECT_FALSE(busy.error().has_fault());
}

TEST_F(Runs, OnlyACheckFailsForALostGpu) {
  worker::v1::Inventory probed = InventoryOf("v100,gpus=2");
  SetProblem(Failure(v1::ERROR_REASON_GPU_LOST, "gone", "look"),
             *probed.mutable_environment()->mutable_devices(1));
  inventory.RecordProbe(probed);
  Submit();
  Succeed();
  const v1::Finding lost = FindingOf(ExecuteNext(), "gpu_lost", 1);
  EXPECT_EQ(lost.severity(), v1::SEVERITY_FAILURE);
  EXPECT_EQ(lost.skip_reason(), v1::ERROR_REASON_GPU_LOST);
  EXPECT_EQ(lost.advice(), "look");
  Submit("{'transfer': {}}");
  Succeed();
  EXPECT_FALSE(Has(ExecuteNext(), "gpu_lost"));
}

TEST_F(Runs, ACheckThatIsStoppedAfterALongSilenceIsFollowedByAnotherAtOnce) {
  workers.answers_cancel = false;
  Scheduler scheduler({}, queue, node, *store, clock);
  for (const auto& [seconds, follows] : {std::pair(5, false), std::pair(15, true)}) {
    Submit(fmt::format("{{'check': {{}}, 'timeout_seconds': {}}}", seconds));
    workers.Say("{'measuring': 1}");
    const v1::Run run = ExecuteNext();
    v1::Ended ended;
    *ended.mutable_error() = run.error();
    scheduler.FollowUp(run.id(), ended);
    const std::optional<QueuedRun> next = queue.Take(0);
    ASSERT_EQ(next.has_value(), follows);
    if (!next) continue;
    EXPECT_THAT(next->spec.gpus(), ElementsAre("1"));
    EXPECT_EQ(Must(node.Current()).health.cause(), v1::CAUSE_HANG);
  }
}

TEST_F(Runs, NothingCountsAgainstAGpuWhileProbesHangToo) {
  inventory.RecordProbe(Failure(v1::ERROR_REASON_WORKER_HUNG, "hung"));
  for (int check = 0; check < 2; ++check) {
    Submit("{'check': {}, 'gpus': ['0'], 'timeout_seconds': 2000}");
    workers.Say("{'measuring': 0}");
    EXPECT_EQ(FindingOf(ExecuteNext(), "gpu_unavailable").likely_cause(), v1::CAUSE_HANG);
  }
  EXPECT_EQ(Must(node.Current()).health.fitness(), v1::FITNESS_UNKNOWN);
}

TEST_F(Runs, AScheduleTakesFreeGpusAndContinuesAcrossARestart) {
  const Schedule hourly = Must(Schedule::Parse("1h"));
  Scheduler scheduler({hourly}, queue, node, *store, clock);
  scheduler.Start();
  inventory.RecordProbe([] {
    worker::v1::Inventory probed = InventoryOf("v100,gpus=2");
    probed.mutable_environment()->mutable_devices(0)->set_used_by("a job");
    return probed;
  }());
  clock.Sleep(61);
  ASSERT_TRUE(scheduler.QueueDueRuns());
  Succeed();
  const v1::Run run = ExecuteNext();
  EXPECT_TRUE(run.scheduled());
  EXPECT_THAT(run.spec().gpus(), ElementsAre("1"));
  EXPECT_FALSE(scheduler.QueueDueRuns());

  Scheduler restarted({hourly}, queue, node, *store, clock);
  restarted.Start();
  EXPECT_GT(restarted.NextProbe(clock.Now()), 3000);
}

TEST_F(Runs, ASuspectBringsTheNextCheckForwardOnlyOnce) {
  Scheduler scheduler({Must(Schedule::Parse("1h"))}, queue, node, *store, clock);
  const auto run_the_schedule = [&] {
    ASSERT_TRUE(scheduler.QueueDueRuns());
    Succeed();
    scheduler.FollowUp(ExecuteNext().id(), {});
  };
  scheduler.Start();
  clock.Sleep(61);
  run_the_schedule();
  EXPECT_GT(scheduler.NextProbe(clock.Now()), clock.Now() + 3000);

  worker::v1::Inventory probed = InventoryOf("v100,gpus=2");
  SetProblem(Failure(v1::ERROR_REASON_GPU_LOST, "gone"),
             *probed.mutable_environment()->mutable_devices(1));
  inventory.RecordProbe(probed, [&](const v1::Environment& host) {
    EXPECT_OK(store->ChangeHealth(true, [&](health::Records& records) {
      health::TakeRollCall(host, {}, records);
      return absl::OkStatus();
    }));
  });
  // One check finds the loss, and the next confirms it.
  for (int check = 0; check < 2; ++check) {
    EXPECT_FALSE(scheduler.QueueDueRuns());
    EXPECT_EQ(scheduler.NextProbe(clock.Now()), clock.Now() + 10);
    clock.Sleep(10);
    run_the_schedule();
  }
  EXPECT_GT(scheduler.NextProbe(clock.Now()), clock.Now() + 3000);
}

TEST_F(Runs, ThePrunerWorksUntilNothingIsLeftAndThenRests) {
  for (int i = 0; i < 3; ++i) queue.Cancel(Submit());
  Pruner pruner({.runs = 1}, *store, log, clock);
  pruner.RunIfDue();
  EXPECT_EQ(Must(store->List({})).runs_size(), 1);
  EXPECT_LE(pruner.due_at(), clock.Now());
  pruner.RunIfDue();
  queue.Cancel(Submit());
  pruner.RunIfDue();
  EXPECT_EQ(Must(store->List({})).runs_size(), 2);
  clock.Sleep(3600);
  pruner.RunIfDue();
  EXPECT_EQ(Must(store->List({})).runs_size(), 1);
}

}  // namespace
}  // namespace gpuferry
