#include "server/experiments/harness/harness.h"

#include <google/protobuf/wrappers.pb.h>

#include <random>

#include "lib/model/cases.h"
#include "server/experiments/harness/data_check.h"
#include "server/experiments/harness/statistics.h"
#include "server/gpu/buffer_cache.h"
#include "server/gpu/simulator/sim_machine.h"
#include "server/worker/job.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

TEST(Statistics, TheScatterIsThatOfOneSampleHoweverManyThereAre) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> sample(1, 0.02);
  for (const size_t count : {9, 40, 400}) {
    double sum = 0;
    for (int trial = 0; trial < 200; ++trial) {
      std::vector<double> samples(count);
      std::ranges::generate(samples, [&] { return sample(random); });
      sum += Summarize(samples).scatter.value_or(0);
    }
    EXPECT_NEAR(sum / 200, 0.02, 0.004) << count;
  }
}

TEST(Statistics, TheIntervalHoldsTheTrueMedianOfASkewedDistribution) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::exponential_distribution<double> draw;
  for (const size_t count : {6, 9, 100}) {
    ConfidenceSequence intervals(count);
    int held = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::vector<double> samples(count);
      for (double& sample : samples) sample = draw(random);
      const Interval interval = intervals.Summarize(samples).interval.value();
      held += interval.low <= std::log(2) && std::log(2) <= interval.high ? 1 : 0;
    }
    EXPECT_THAT(held, testing::AllOf(testing::Ge(945), testing::Le(985))) << count;
  }
  EXPECT_FALSE(ConfidenceSequence(1).Summarize({1, 2, 3, 4, 5}).interval.has_value());
}

TEST(Cases, SignedAndFloatFieldsHaveText) {
  google::protobuf::Int32Value narrow;
  google::protobuf::Int64Value wide;
  google::protobuf::FloatValue real;
  narrow.set_value(-7);
  wide.set_value(-5'000'000'000);
  real.set_value(0.1F);
  EXPECT_EQ(FieldText(narrow, "value"), "-7");
  EXPECT_EQ(FieldText(wide, "value"), "-5000000000");
  EXPECT_EQ(FieldText(real, "value"), "0.1");
}

class HarnessTest : public testing::Test, public Reporter {
 protected:
  void Report(const Measurements& measurements) override { reported = measurements; }
  absl::Status Checkpoint() override { return absl::OkStatus(); }

  // Sends `bytes` of the buffer, and expects all of it to arrive.
  Case Sending(uint64_t bytes) {
    Case subject{.run = [this, bytes] {
      gpu.Copy(device->First(bytes), source->First(bytes), kDefaultStream);
      return absl::OkStatus();
    }};
    subject.verify = [this, run = subject.run] {
      const Pattern pattern = FreshPattern();
      WritePattern(gpu, host, *source, pattern);
      WritePattern(gpu, host, *device, pattern.Poison());
      RETURN_IF_ERROR(run());
      return CheckPattern(gpu, host, *device, pattern);
    };
    return subject;
  }

  SimHost host{Must(SimConfig::Parse("v100"))};
  std::unique_ptr<Gpu> owned = MakeSimGpu(host, 0);
  Gpu& gpu = *owned;
  Buffer source = Must(gpu.Allocate(MemoryKind::kPinned, 1001));
  Buffer device = Must(gpu.Allocate(MemoryKind::kDevice, 1001));
  Harness harness{
      gpu, host, *this,
      SpecOf("{'sampling': {'precision': 0.01, 'min_samples': 9, 'case_seconds': 1}}").sampling()};
  Measurements reported;
};

TEST_F(HarnessTest, AMissingLastByteFailsEvenAfterAGoodCopy) {
  const absl::Status status =
      harness.Measure({Sending(1001), Sending(1000)}, v1::CLOCK_DEVICE).status();
  EXPECT_TRUE(absl::IsDataLoss(status));
  EXPECT_THAT(MessageOf(status), HasSubstr("offset 1000"));
  EXPECT_EQ(reported.at(0).status(), v1::MEASUREMENT_STATUS_FAILED);
}

TEST_F(HarnessTest, SamplesOfSeveralCasesAreInterleaved) {
  std::string order;
  std::vector<Case> cases = {Sending(1001), Sending(1001)};
  cases[0].reset = [&] { order += 'a'; };
  cases[1].reset = [&] { order += 'b'; };
  ASSERT_OK(harness.Measure(cases, v1::CLOCK_HOST).status());
  EXPECT_THAT(order, testing::MatchesRegex("(ab){10,}"));
}

TEST_F(HarnessTest, MoreWorkThanTheLaunchQueueHoldsIsSampledInSmallerBatches) {
  Case subject = Sending(1001);
  subject.repeats = 100;
  subject.run = [once = subject.run] {
    for (int i = 0; i < 19; ++i) RETURN_IF_ERROR(once());
    return once();
  };
  EXPECT_LT(Must(harness.Measure({subject}, v1::CLOCK_DEVICE))[0].repeats(), 50U);
  EXPECT_FALSE(harness.gate_failed());
}

TEST_F(HarnessTest, AHealthyRivalDoesNotStopACaseFromBackingOff) {
  int runs = 0;
  Case overflowing = Sending(1001);
  overflowing.repeats = 100;
  overflowing.run = [&, once = overflowing.run] {
    if (++runs > 1000) return absl::AbortedError("it never backed off");
    for (int i = 0; i < 19; ++i) RETURN_IF_ERROR(once());
    return once();
  };
  const Measurements measured =
      Must(harness.Measure({overflowing, Sending(1001)}, v1::CLOCK_DEVICE));
  EXPECT_LT(measured[0].repeats(), 50U);
  EXPECT_FALSE(harness.gate_failed());
}

TEST_F(HarnessTest, TheIntervalCoversWhatItSaysThoughSamplingStopsOnceItIsNarrow) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::normal_distribution<double> normal;
  std::exponential_distribution<double> exponential;
  // Each has a median of 0.
  const std::map<std::string, std::function<double()>> shapes = {
      {"normal", [&] { return normal(random); }},
      {"skewed", [&] { return exponential(random) - std::log(2); }},
      {"bimodal", [&] { return (random() % 2 == 0 ? 1 : -1) * (1 + exponential(random) / 10); }}};
  constexpr int kTrials = 2000;
  constexpr double kMedian = 1e-3;
  Harness brief(gpu, host, *this,
                SpecOf("{'sampling': {'precision': 0.01, 'min_samples': 9, 'case_seconds': 0.05}}")
                    .sampling());
  for (const auto& [name, draw] : shapes) {
    for (const double noise : {0.01, 0.02, 0.03}) {
      const Case subject{.verify = absl::OkStatus,
                         .run =
                             [&, &shape = draw] {
                               host.Spend(kMedian * (1 + noise * shape()));
                               return absl::OkStatus();
                             },
                         .repeats = 1};
      int held = 0;
      for (int trial = 0; trial < kTrials; ++trial) {
        const v1::Measurement m = Must(brief.Measure({subject}, v1::CLOCK_HOST))[0];
        held += m.ci_low_seconds() <= kMedian && kMedian <= m.ci_high_seconds() ? 1 : 0;
      }
      std::printf("%s, noise %.2f: %.1f%% covered\n", name.c_str(), noise, 100.0 * held / kTrials);
      EXPECT_GE(held, 0.95 * kTrials) << name << " " << noise;
    }
  }
}

TEST_F(HarnessTest, LongCpuWorkReportsProgressAndDoesEachItemOnce) {
  const VerifiedPass pass(host);
  std::vector<int> visits(100'003);
  std::vector<int64_t> done_at_report;
  host.SetProgressListener([&] { done_at_report.push_back(std::ranges::count(visits, 1)); });
  host.Parallel(3, visits.size(), {.operations = 6e10}, [&](uint64_t first, uint64_t end) {
    for (uint64_t i = first; i < end; ++i) ++visits.at(i);
  });
  EXPECT_EQ(std::ranges::count(visits, 1), 100'003);
  ASSERT_GE(done_at_report.size(), 9U);
  EXPECT_LT(done_at_report[0], 11'000);
  EXPECT_EQ(std::ranges::adjacent_find(done_at_report), done_at_report.end());
}

TEST_F(HarnessTest, TheSimulatorPunishesAMissingWait) {
  const VerifiedPass pass(host);
  const Pattern pattern = FreshPattern();
  const Buffer from = Must(gpu.Allocate(MemoryKind::kPinned, kMiB));
  const Buffer far = Must(gpu.Allocate(MemoryKind::kDevice, kMiB));
  const Buffer back = Must(gpu.Allocate(MemoryKind::kPinned, kMiB));
  const Owned<Stream> first = gpu.CreateStream();
  const Owned<Stream> second = gpu.CreateStream();
  WritePattern(gpu, host, *from, pattern);
  gpu.Copy(*far, *from, *first);
  gpu.Copy(*back, *far, *second);
  gpu.SynchronizeDevice();
  EXPECT_TRUE(absl::IsDataLoss(CheckPattern(gpu, host, *back, pattern)));
}

TEST_F(HarnessTest, ACachedBufferServesWhatFitsInItAndALargeOneClearsTheCache) {
  BufferCache spares;
  int made = 0;
  const auto take = [&](uint64_t bytes) {
    const Buffer taken = Must(spares.Take(MemoryKind::kPinned, bytes, [&] {
      return ++made, gpu.Allocate(MemoryKind::kPinned, bytes);
    }));
    EXPECT_EQ(taken->size, bytes);
    return made;
  };
  const std::vector<int> counts = {take(100), take(100),       take(200),
                                   take(150), take(64 * kMiB), take(100)};
  EXPECT_THAT(counts, testing::ElementsAre(1, 1, 2, 2, 3, 3));
  spares.MakeRoomFor(MemoryKind::kPageable, 64 * kMiB);
  EXPECT_EQ(take(100), 4);
}

TEST_F(HarnessTest, TheNextGpuAdoptsHostBuffersAndKeepsThemBesideItsOwn) {
  BufferCache first;
  BufferCache next;
  int made = 0;
  const auto take = [&](BufferCache& cache, MemoryKind kind) {
    Must(cache.Take(kind, 64 * kMiB, [&] { return ++made, gpu.Allocate(kind, 64 * kMiB); }));
    return made;
  };
  take(first, MemoryKind::kPinned);
  take(first, MemoryKind::kDevice);
  next.AdoptHostBuffers(first);
  EXPECT_EQ(take(next, MemoryKind::kDevice), 3);
  EXPECT_EQ(take(next, MemoryKind::kPinned), 3);
}

TEST(Measuring, FindsTheSimulatedLinksRateAtAnySize) {
  const v1::Run run = Simulate(
      "v100", "{'transfer': {'sizes': [1, 4097, '2^31', 4294967297], 'memories': 'pinned'}}");
  EXPECT_EQ(run.measurements_size(), 8);
  EXPECT_NEAR(CaseOf(run, "h2d pinned 4 GiB").bytes_per_second(), 12.4e9, 0.1e9);
  EXPECT_TRUE(std::ranges::all_of(
      run.measurements(), [](const v1::Measurement& m) { return m.verified() && m.settled(); }));
}

TEST(Measuring, DuplexIsTwoFiguresEachTakenWhileTheOtherRuns) {
  const v1::Run run = Simulate(
      "v100", "{'transfer': {'sizes': '64MiB', 'memories': 'pinned', 'directions': 'duplex'}}");
  EXPECT_NEAR(CaseOf(run, "h2d duplex pinned 64 MiB").bytes_per_second(), 0.85 * 12.4e9, 0.1e9);
  EXPECT_NEAR(CaseOf(run, "d2h duplex pinned 64 MiB").bytes_per_second(), 0.85 * 13.1e9, 0.1e9);
}

TEST(Measuring, SaysWhenACaseDidNotSettle) {
  const v1::Run run =
      Simulate("v100,noise=0.25", "{'transfer': {'sizes': '1GiB', 'memories': 'pinned'}}");
  EXPECT_FALSE(run.measurements(0).settled());
  EXPECT_TRUE(Has(run, "noisy"));
}

TEST(Measuring, BlockingLaunchesGiveAWarningAndNoHang) {
  EXPECT_EQ(FindingOf(Simulate("v100,blocking=1", "{'overlap': {}}"), "launch_blocking").severity(),
            v1::SEVERITY_WARNING);
}

TEST(Measuring, OneLongCpuSampleSendsHeartbeats) {
  // Heartbeats are limited in real time, which at this pace is never behind the virtual clock.
  const auto machine = MakeSimMachine(Must(SimConfig::Parse("v100,pace=1")));
  const worker::v1::Inventory inventory = machine->Probe();
  const Admitted admitted =
      Must(Admit(SpecOf("{'sampling': {'min_samples': 1}, 'offload': {'workloads': 'matmul', "
                        "'elements': '4M', 'strategies': 'cpu-single'}}"),
                 inventory, TestPolicy()));
  worker::v1::Job job;
  *job.mutable_spec() = admitted.spec;
  *job.add_devices() = admitted.devices.front();
  const std::atomic<bool> cancelled = false;
  machine->PlaceNear(job.devices(0));
  double last = 0;
  double longest_silence = 0;
  RunJob(job, *machine, cancelled, [&](const worker::v1::Reply&) {
    const double now = machine->host().Now();
    longest_silence = std::max(longest_silence, now - std::exchange(last, now));
  });
  EXPECT_GT(last, 0.7);
  EXPECT_LT(longest_silence, 0.3);
}

TEST(Measuring, ARunWhoseEveryCaseIsSkippedFails) {
  const v1::Run run = Simulate("k80", "{'transfer': {'memories': 'managed'}}");
  EXPECT_EQ(run.state(), v1::RUN_STATE_FAILED);
  EXPECT_EQ(run.error().reason(), v1::ERROR_REASON_UNSUPPORTED);
}

TEST(Measuring, EveryKindOfCaseNoticesWrongData) {
  std::vector<std::string> specs;
  for (const char* memory :
       {"pageable", "pinned", "write-combined", "registered", "managed", "managed-prefetch"}) {
    for (const char* way : {"h2d", "d2h", "duplex", "d2d"})
      specs.push_back(fmt::format(
          "{{'transfer': {{'sizes': 999, 'memories': '{}', 'directions': '{}'}}}}", memory, way));
  }
  for (const char* strategy :
       {"pageable", "staged", "pinned", "mapped", "resident", "copy-each-step"})
    specs.push_back(
        fmt::format("{{'offload': {{'elements': 999, 'strategies': '{}'}}}}", strategy));
  for (const char* strategy : {"mapped", "registered", "chunked"})
    specs.push_back(fmt::format("{{'file': {{'size': 9999, 'strategies': '{}'}}}}", strategy));
  specs.emplace_back("{'overlap': {}}");
  for (const std::string& spec : specs) {
    EXPECT_EQ(Simulate("v100", spec).state(), v1::RUN_STATE_SUCCEEDED) << spec;
    EXPECT_EQ(Simulate("v100,fault=corrupt", spec).error().code(), "DATA_LOSS") << spec;
  }
}

TEST(Measuring, AnyAllocationCanFailAndIsNamed) {
  for (int nth = 1; nth <= 8; ++nth) {
    const v1::Run run = Simulate(fmt::format("v100,fault=oom,allocation={}", nth), "{'check': {}}");
    EXPECT_EQ(run.error().reason(), v1::ERROR_REASON_OUT_OF_RESOURCES) << nth;
    EXPECT_THAT(run.error().message(), HasSubstr("allocate")) << nth;
  }
}

}  // namespace
}  // namespace gpuferry
