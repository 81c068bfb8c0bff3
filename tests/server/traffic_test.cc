// The daemon's side of `top`: its samplers, what it makes of their samples, and what follows.
#include "server/daemon/traffic/monitor.h"
#include "tests/support/fake_clock.h"
#include "tests/support/fake_worker.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

// A second on PCIe 5, with rates in GB/s.
TrafficSample Second(double h2d, double d2h = 0, double kernel_percent = 10, uint32_t width = 16) {
  TrafficSample sample;
  sample.set_in_use(true);
  sample.set_answered(true);
  sample.set_source(v1::TRAFFIC_SOURCE_GPM);
  sample.set_seconds(1);
  sample.set_h2d_bytes(h2d * 1e9);
  sample.set_d2h_bytes(d2h * 1e9);
  sample.set_kernel_percent(kernel_percent);
  sample.mutable_link()->set_generation(5);
  sample.mutable_link()->set_width(width);
  return sample;
}

// A simulated H100 that has been checked carries 59.3 GB/s on the wire, and 11.9 when pageable.
v1::Traffic Read(const std::string& simulation, bool checked,
                 const std::vector<std::vector<TrafficSample>>& by_gpu) {
  const v1::Environment host = InventoryOf(simulation).environment();
  health::Records records;
  if (checked) health::ApplyRun(Simulate(simulation, "{'check': {}}"), {}, records);
  SamplesOfGpus samples;
  for (size_t gpu = 0; gpu < by_gpu.size(); ++gpu) {
    for (const TrafficSample& sample : by_gpu[gpu])
      samples[host.devices(static_cast<int>(gpu)).uuid()].Add(sample);
  }
  return ReadingOf(host, records, samples);
}

v1::TrafficState StateAfter(const std::vector<TrafficSample>& samples,
                            const std::string& simulation = "h100", bool checked = true) {
  return Read(simulation, checked, {samples}).gpus(0).state();
}

TEST(Reading, EveryKindOfCounterGivesACeilingOnTheWire) {
  for (const std::string counters : {"gpm", "bytes", "windows"}) {
    const v1::GpuTraffic gpu = Read("h100,counters=" + counters, true, {{Second(59.3)}}).gpus(0);
    EXPECT_EQ(gpu.ceiling_basis(), v1::CEILING_BASIS_CHECK) << counters;
    EXPECT_NEAR(gpu.share(), 1, 0.01) << counters;
  }
  EXPECT_EQ(Read("h100,counters=none", true, {}).gpus(0).ceiling_basis(), v1::CEILING_BASIS_LINK);
}

TEST(Reading, ALinkIsFullOneWayOrBothTogetherButNotByACopysEcho) {
  EXPECT_EQ(StateAfter({Second(50)}), v1::TRAFFIC_STATE_FULL);
  EXPECT_EQ(StateAfter({Second(0, 50)}), v1::TRAFFIC_STATE_FULL);
  EXPECT_EQ(StateAfter({Second(45, 45)}), v1::TRAFFIC_STATE_FULL);
  EXPECT_EQ(StateAfter({Second(45, 4)}), v1::TRAFFIC_STATE_NOT_FULL);
}

TEST(Reading, SlowCopiesBesideIdleKernelsAreNotWavedAway) {
  const auto answer = [](const TrafficSample& sample) {
    return Read("h100", true, {{sample}}).answer(0);
  };
  EXPECT_THAT(answer(Second(1, 1, 1)), testing::HasSubstr("gpuferry diagnose"));
  EXPECT_THAT(answer(Second(1, 1, 95)), testing::HasSubstr("not the limit"));
  EXPECT_THAT(answer(Second(0.01, 0, 1)), testing::HasSubstr("not the limit"));
}

TEST(Reading, TrafficFarAboveACheckDisprovesItsCeiling) {
  EXPECT_EQ(StateAfter({Second(17)}, "h100,scale=0.3"), v1::TRAFFIC_STATE_FULL);
  EXPECT_EQ(StateAfter({Second(40), Second(17)}, "h100,scale=0.3"),
            v1::TRAFFIC_STATE_CEILING_UNKNOWN);
}

TEST(Reading, WithoutACheckOnlyTheExtremesAreJudged) {
  EXPECT_EQ(StateAfter({Second(2)}, "h100", false), v1::TRAFFIC_STATE_NOT_FULL);
  EXPECT_EQ(StateAfter({Second(30)}, "h100", false), v1::TRAFFIC_STATE_CEILING_UNKNOWN);
  EXPECT_EQ(StateAfter({Second(55)}, "h100", false), v1::TRAFFIC_STATE_FULL);
}

TEST(Reading, ThePageableRateMustBeSteadyLeaveTheGpuIdleAndBeWorthMending) {
  EXPECT_EQ(StateAfter({Second(11), Second(6, 5)}), v1::TRAFFIC_STATE_PAGEABLE_RATE);
  EXPECT_EQ(StateAfter({Second(22), Second(0)}), v1::TRAFFIC_STATE_NOT_FULL);
  EXPECT_EQ(StateAfter({Second(11, 0, 90)}), v1::TRAFFIC_STATE_NOT_FULL);
  EXPECT_EQ(StateAfter({Second(40)}, "h100,pageable=0.7"), v1::TRAFFIC_STATE_NOT_FULL);
}

TEST(Reading, ALinkIsNarrowOnlyUnderLoadAndAgainstALinkThatItIsKnownToHave) {
  const TrafficSample narrow = Second(20, 0, 10, 8);
  EXPECT_EQ(StateAfter({narrow}), v1::TRAFFIC_STATE_NARROW);
  EXPECT_EQ(StateAfter({narrow}, "h100", false), v1::TRAFFIC_STATE_NARROW);
  EXPECT_NE(StateAfter({Second(0.1, 0, 10, 8)}), v1::TRAFFIC_STATE_NARROW);
  EXPECT_NE(StateAfter({narrow}, "h100,width=8"), v1::TRAFFIC_STATE_NARROW);
  EXPECT_NE(StateAfter({narrow}, "h100,uplink=hidden", false), v1::TRAFFIC_STATE_NARROW);
}

TEST(Reading, OnlyGpusUnderOneSwitchFillItsUplink) {
  const auto uplinks = [](const TrafficSample& first, const TrafficSample& second) {
    return Read("h100,gpus=4,switch=2", true, {{first}, {second}, {first}}).full_uplinks();
  };
  const auto full = uplinks(Second(30), Second(28));
  ASSERT_EQ(full.size(), 1);
  EXPECT_THAT(full[0].gpus(), testing::ElementsAre(0, 1));
  EXPECT_NEAR(full[0].share(), 58 / 59.3, 0.01);
  EXPECT_FALSE(full[0].may_be_peer_copies());
  EXPECT_TRUE(uplinks(Second(20), Second(20)).empty());
  EXPECT_TRUE(uplinks(Second(28, 28), Second(28, 28))[0].may_be_peer_copies());
  EXPECT_TRUE(uplinks(Second(50, 50), Second(50, 50)).empty());
}

TEST(Reading, AGapShowsNoRateAndCutsTheHistory) {
  TrafficSample gap = Second(0);
  gap.set_seconds(0);
  EXPECT_FALSE(Read("h100", false, {{Second(9), gap}}).gpus(0).has_h2d_bytes_per_second());
  const v1::GpuTraffic gpu = Read("h100", false, {{Second(9), gap, Second(3)}}).gpus(0);
  EXPECT_THAT(gpu.h2d_history(), testing::ElementsAre(3e9));
  EXPECT_EQ(gpu.h2d_total_bytes(), 12e9);
  EXPECT_EQ(gpu.sampled_seconds(), 2);
}

struct Readings final : TrafficWatcher {
  void OnReading(const absl::StatusOr<v1::Traffic>& reading) override {
    states.push_back(Must(reading).gpus(0).state());
  }
  std::vector<v1::TrafficState> states;
};

class Monitor : public testing::Test {
 protected:
  static v1::Environment SimulatedHost() {
    v1::Environment host;
    host.set_simulation("h100");
    return host;
  }
  void Probe(const std::string& simulation) { inventory.RecordProbe(InventoryOf(simulation)); }
  void Tick(const std::optional<TrafficSample>& sample = std::nullopt, int seconds = 1) {
    for (int second = 0; second < seconds; ++second) {
      if (sample) *workers.replies.emplace_back().mutable_sample() = *sample;
      clock.Sleep(1);
      monitor.Tick();
    }
  }
  static TrafficSample Idle() {
    TrafficSample sample;
    sample.set_answered(true);
    return sample;
  }
  void Check(const std::string& simulation) {
    ASSERT_OK(store->ChangeHealth(true, [&](health::Records& records) {
      health::ApplyRun(Simulate(simulation, "{'check': {}}"), {}, records);
      return absl::OkStatus();
    }));
  }
  v1::GpuHealth Health() { return store->Health(true)->at(0).health(); }

  ScratchFolder folder;
  FakeClock clock;
  FakeWorkers workers{clock};
  FakeObserver observer;
  std::unique_ptr<Store> store = Must(Store::Open(folder.path() + "/history.db"));
  EventLog log{*store};
  DeviceInventory inventory{SimulatedHost()};
  RunQueue queue{TestPolicy(), true, inventory, *store, log, observer};
  TrafficMonitor monitor{true, workers.launcher(), inventory, *store, {true, *store, &queue, clock},
                         clock};
};

TEST_F(Monitor, AnIdleGpuHasNoSamplerAndABusyOneHasItUntilItIsIdle) {
  Probe("h100");
  Tick({}, 100);
  EXPECT_EQ(workers.launched, 0);
  Probe("h100,busy=0");
  Tick();
  Tick(Second(10), 20);
  Tick(Idle());
  Tick({}, 100);
  EXPECT_EQ(workers.launched, 1);
  EXPECT_EQ(workers.killed, 1);
  EXPECT_EQ(Must(monitor.Reading()).gpus(0).h2d_total_bytes(), 200e9);
}

TEST_F(Monitor, ASilentSamplerLosesItsFiguresAndIsNotDoubledWhileItIsStuck) {
  Probe("h100,busy=0");
  Tick();
  const auto watcher = std::make_shared<Readings>();
  monitor.Watch(watcher);
  Tick(Second(55));
  workers.survives_kill = true;
  Tick({}, 4);
  EXPECT_EQ(watcher->states.front(), v1::TRAFFIC_STATE_FULL);
  EXPECT_EQ(watcher->states.back(), v1::TRAFFIC_STATE_NO_ANSWER);
  EXPECT_FALSE(Must(monitor.Reading()).gpus(0).has_h2d_bytes_per_second());
  Tick({}, 100);
  EXPECT_EQ(watcher->states.size(), 105U);
  EXPECT_EQ(workers.killed, 1);
  EXPECT_EQ(workers.launched, 1);
  workers.survives_kill = false;
  Tick();
  EXPECT_EQ(workers.launched, 2);
}

TEST_F(Monitor, ANewWatcherWaitsForAFreshLookAndNotForEver) {
  Probe("h100");
  const auto first = std::make_shared<Readings>();
  monitor.Watch(first);
  Tick();
  EXPECT_TRUE(first->states.empty());
  Tick(Idle());
  EXPECT_THAT(first->states, testing::ElementsAre(v1::TRAFFIC_STATE_IDLE));
  const auto second = std::make_shared<Readings>();
  clock.Sleep(0.1);
  monitor.Watch(second);
  Tick({}, 5);
  EXPECT_THAT(second->states, testing::ElementsAre(v1::TRAFFIC_STATE_NO_ANSWER));
}

TEST_F(Monitor, FiveLoadedSecondsOnANarrowerLinkMakeItUnknownAndOneCheckFollowsWhenItIsIdle) {
  Check("h100");
  Probe("h100,busy=0");
  Tick();
  Tick(Second(0.1, 0, 10, 8), 10);
  Tick(Second(20, 0, 10, 8), 4);
  EXPECT_EQ(Health().fitness(), v1::FITNESS_FIT);
  Tick(Second(20, 0, 10, 8));
  EXPECT_EQ(Health().fitness(), v1::FITNESS_UNKNOWN);
  EXPECT_EQ(Health().cause(), v1::CAUSE_LINK_TRAINED_DOWN);
  EXPECT_EQ(Health().narrow_link().width(), 8U);
  EXPECT_FALSE(queue.Take(0));

  Tick(Idle());
  Probe("h100");
  Tick();
  EXPECT_EQ(queue.Take(0).value_or(QueuedRun()).spec.when_busy(), v1::WHEN_BUSY_YIELD);
  EXPECT_FALSE(queue.Take(0));
  Check("h100");
  EXPECT_EQ(Health().fitness(), v1::FITNESS_FIT);
  EXPECT_FALSE(Health().has_narrow_link());
}

TEST_F(Monitor, ANarrowLinkHidesNoWorseFault) {
  Check("h100");
  Check("h100,fault=corrupt");
  Probe("h100,busy=0");
  Tick();
  Tick(Second(20, 0, 10, 8), 10);
  EXPECT_EQ(Health().cause(), v1::CAUSE_WRONG_DATA);
}

}  // namespace
}  // namespace gpuferry
