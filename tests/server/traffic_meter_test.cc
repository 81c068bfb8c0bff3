// Counting traffic, and saying whose it is, in the sampler.
#include "server/machine/host/traffic_meter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>

#include "lib/base/files.h"
#include "server/machine/host/pci.h"
#include "server/machine/host/processes.h"
#include "server/worker/denied_files/denied_files.h"
#include "tests/support/fake_clock.h"
#include "tests/support/properties.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status.h"

namespace gpuferry {
namespace {

// A link of PCIe 5 x16 with steady traffic. Each call first takes the next of `stalls`.
class SteadyLink final : public Nvml {
 public:
  bool Answers() const override { return true; }
  bool StartGpm(const std::string& /*uuid*/) const override { return has_gpm; }
  std::optional<GpmReading> ReadGpm(const std::string& /*uuid*/) const override {
    Stall();
    return has_gpm ? std::optional(GpmReading{{rate, rate / 10}}) : std::nullopt;
  }
  std::optional<TwoWay> ReadByteCounters(const std::string& /*uuid*/) const override {
    if (!has_counters) return std::nullopt;
    Stall();
    ++counter_readings;
    const double bytes = rate * clock.Now() + offset;
    return TwoWay{std::fmod(bytes, kCounterWrapBytes), std::fmod(bytes / 10, kCounterWrapBytes)};
  }
  std::optional<double> ReadWindow(const std::string& /*uuid*/, bool h2d) const override {
    if (!has_windows) return std::nullopt;
    clock.Sleep(kWindowSeconds);
    return h2d ? rate : rate / 10;
  }

  TrafficMeter Meter() {
    v1::Device device;
    device.mutable_max_link()->set_generation(5);
    device.mutable_max_link()->set_width(16);
    return {*this, device, clock};
  }

  double rate = 59e9;
  double offset = 0;
  bool has_gpm = false;
  bool has_counters = true;
  bool has_windows = true;
  mutable std::vector<double> stalls;
  mutable int counter_readings = 0;
  mutable FakeClock clock;

 private:
  void Stall() const {
    clock.Sleep(stalls.empty() ? 1e-4 : stalls.back());
    if (!stalls.empty()) stalls.pop_back();
  }
};

TEST(TrafficMeter, CountersThatWrapFourteenTimesASecondGiveTheRateWithFewReadings) {
  SteadyLink link;
  const worker::v1::TrafficSample sample = link.Meter().Watch(1);
  EXPECT_EQ(sample.source(), v1::TRAFFIC_SOURCE_COUNTERS);
  EXPECT_NEAR(sample.seconds(), 1, 0.01);
  EXPECT_NEAR(sample.h2d_bytes() / sample.seconds(), 59e9, 1e6);
  EXPECT_NEAR(sample.d2h_bytes() / sample.seconds(), 5.9e9, 1e6);
  EXPECT_LE(link.counter_readings, 23);
}

TEST(TrafficMeter, NoPatternOfStallsGivesAWrongRate) {
  EXPECT_PROPERTY([] {
    SteadyLink link;
    link.has_gpm = *rc::gen::arbitrary<bool>();
    link.rate = 1e9 * *rc::gen::inRange(1, 63);
    for (const int exponent : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 40)))
      link.stalls.push_back(1e-4 * std::pow(1.4, exponent));
    TrafficMeter meter = link.Meter();
    double seconds = 0;
    for (int second = 0; second < 20; ++second) {
      const worker::v1::TrafficSample sample = meter.Watch(1);
      RC_ASSERT(std::abs(sample.h2d_bytes() - link.rate * sample.seconds()) < 1e3);
      seconds += sample.seconds();
    }
    RC_ASSERT(seconds <= link.clock.Now());
  });
}

TEST(TrafficMeter, ACounterThatJumpsIsLeftOut) {
  SteadyLink link;
  link.rate = 1e9;
  TrafficMeter meter = link.Meter();
  meter.Watch(1);
  link.offset = 4e9;
  const worker::v1::TrafficSample sample = meter.Watch(1);
  EXPECT_NEAR(sample.h2d_bytes() / sample.seconds(), 1e9, 1e6);
}

TEST(TrafficMeter, ItFallsBackAsWaysFailAndTriesTheBestAgainLater) {
  SteadyLink link;
  link.has_gpm = true;
  TrafficMeter meter = link.Meter();
  EXPECT_EQ(meter.Watch(1).source(), v1::TRAFFIC_SOURCE_GPM);
  link.has_gpm = false;
  EXPECT_EQ(meter.Watch(1).source(), v1::TRAFFIC_SOURCE_COUNTERS);
  link.has_counters = false;
  const worker::v1::TrafficSample windows = meter.Watch(1);
  EXPECT_EQ(windows.source(), v1::TRAFFIC_SOURCE_WINDOWS);
  EXPECT_NEAR(windows.seconds(), 0.06, 1e-9);
  EXPECT_NEAR(windows.h2d_bytes() / windows.seconds(), 59e9, 1e6);
  link.has_windows = false;
  EXPECT_EQ(meter.Watch(1).ByteSizeLong(), 0U);
  link.has_gpm = true;
  link.clock.Sleep(60);
  EXPECT_EQ(meter.Watch(1).source(), v1::TRAFFIC_SOURCE_GPM);
}

class ProcessOnGpu : public testing::Test {
 protected:
  v1::GpuProcess With(const std::string& file, const std::string& text) {
    root.Write("/proc/7/" + file, text);
    return DescribeProcess(*FilesUnder(root.path()), 7);
  }
  void SetUp() override { root.Write("/proc/7/maps", "7f00-7f01 rw-s 0 00:05 9 /dev/nvidiactl"); }

  ScratchFolder root;
};

TEST_F(ProcessOnGpu, ItsNameHasNoFolderAndNeverAnArgument) {
  using std::string_literals::operator""s;
  EXPECT_EQ(With("cmdline", "/opt/bin/python3\0--key=/a/secret\0"s).program(), "python3");
  EXPECT_EQ(With("cmdline", "ray::Actor --key=/a/secret\0\0"s).program(), "ray::Actor");
  EXPECT_EQ(With("cmdline", "caf\xe9").program(), "caf\uFFFD");
  EXPECT_FALSE(With("cmdline", "").has_program());
  EXPECT_EQ(With("status", "Name:\tx\nUid:\t1000\t0\t0\t0\n").user(), "1000");
}

TEST_F(ProcessOnGpu, InAContainerAnotherProcessOfThatNumberIsNotBlamed) {
  root.Write("/proc/7/cmdline", "sshd");
  const v1::GpuProcess process = With("maps", "7f00-7f01 r-xp 0 08:01 9 /usr/sbin/sshd");
  EXPECT_EQ(process.pid(), 7U);
  EXPECT_FALSE(process.has_program());
}

TEST_F(ProcessOnGpu, ItsCgroupNamesItsSlurmJob) {
  for (const auto& [cgroup, job] :
       {std::pair("5:cpuset:/\n4:devices:/slurm/uid_1000/job_42/step_batch", "42"),
        std::pair("0::/system.slice/slurmstepd.scope/job_42/step_0/user/task_0", "42"),
        std::pair("0::/system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_0", "sEKNKTV3WPV500"),
        std::pair("0::/user.slice/job_42/step_0", "")}) {
    EXPECT_EQ(With("cgroup", cgroup).slurm_job(), job) << cgroup;
  }
}

TEST_F(ProcessOnGpu, ItsCgroupNamesItsPod) {
  const std::string uid = "0d8a4f1e-6b0c-4c5e-9f3a-2b7c1d9e8a55";
  const std::string under_systemd =
      "0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-"
      "pod0d8a4f1e_6b0c_4c5e_9f3a_2b7c1d9e8a55.slice/cri-containerd-ab.scope";
  EXPECT_EQ(With("cgroup", under_systemd).pod(), uid);
  EXPECT_FALSE(
      With("cgroup", "0::/machine.slice/libpod-" + std::string(64, 'a') + ".scope").has_pod());
  root.Write("/var/log/pods/team_trainer-0_" + uid + "/0.log", "");
  EXPECT_EQ(With("cgroup", "0::/kubepods/besteffort/pod" + uid + "/ab").pod(), "team/trainer-0");
}

TEST(DeniedFiles, ASamplerCanOpenItsOwnGpuAndNoOther) {
  const ScratchFolder root;
  for (const int minor : {0, 1, 2}) {
    root.Write(fmt::format("/proc/driver/nvidia/gpus/0000:0{}:00.0/information", 3 - minor),
               fmt::format("Device Minor: \t {}\n", minor));
  }
  EXPECT_THAT(DeviceFilesOfOthers(*FilesUnder(root.path()), "0000:02:00.0"),
              testing::ElementsAre("/dev/nvidia2", "/dev/nvidia0"));

  root.Write("/own", "");
  root.Write("/other", "");
  DenyFiles({root.path() + "/other"});
  // As a library that is loaded later finds them.
  for (const char* name : {"open", "open64"}) {
    const auto open_file = reinterpret_cast<decltype(&open)>(dlsym(RTLD_DEFAULT, name));
    EXPECT_TRUE(Fd(open_file((root.path() + "/own").c_str(), O_RDWR)).valid());
    EXPECT_EQ(open_file((root.path() + "/other").c_str(), O_RDWR), -1);
    EXPECT_EQ(errno, EPERM);
  }
}

}  // namespace
}  // namespace gpuferry
