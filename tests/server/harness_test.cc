#include "server/experiments/harness/harness.h"

#include <random>

#include "server/experiments/harness/data_check.h"
#include "server/experiments/harness/statistics.h"
#include "server/gpu/buffer_cache.h"
#include "server/gpu/simulator/sim_gpu.h"
#include "tests/support/simulated.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

TEST(Statistics, TheIntervalHoldsTheTrueMedianOfASkewedDistribution) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  std::exponential_distribution<double> draw;
  for (const size_t count : {6, 9, 100}) {
    int held = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      std::vector<double> samples(count);
      for (double& sample : samples) sample = draw(random);
      const Interval interval = Summarize(samples).interval.value();
      held += interval.low <= std::log(2) && std::log(2) <= interval.high ? 1 : 0;
    }
    EXPECT_THAT(held, testing::AllOf(testing::Ge(945), testing::Le(985))) << count;
  }
  EXPECT_FALSE(Summarize({1, 2, 3, 4, 5}).interval.has_value());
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
  SimGpu gpu{host, 0};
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

TEST_F(HarnessTest, ACachedBufferServesOnlyItsOwnSizeAndALargeOneClearsTheCache) {
  BufferCache spares;
  int made = 0;
  const auto take = [&](uint64_t bytes) {
    Must(spares.Take(MemoryKind::kPinned, bytes,
                     [&] { return ++made, gpu.Allocate(MemoryKind::kPinned, bytes); }));
    return made;
  };
  const std::vector<int> counts = {take(100), take(100),       take(200),
                                   take(100), take(64 * kMiB), take(100)};
  EXPECT_THAT(counts, testing::ElementsAre(1, 1, 2, 2, 3, 4));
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

TEST(Measuring, ARunWhoseEveryCaseIsSkippedFails) {
  const v1::Run run = Simulate("k80", "{'transfer': {'memories': 'managed'}}");
  EXPECT_EQ(run.state(), v1::RUN_STATE_FAILED);
  EXPECT_THAT(run.error().message(), HasSubstr("every case was skipped"));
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
    EXPECT_THAT(Simulate(fmt::format("v100,fault=oom,allocation={}", nth), "{'check': {}}")
                    .error()
                    .message(),
                HasSubstr("could not allocate"))
        << nth;
  }
}

}  // namespace
}  // namespace gpuferry
