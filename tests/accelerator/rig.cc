#include "tests/accelerator/rig.h"

#include <fcntl.h>
#include <unistd.h>

#include <random>
#include <thread>

#include "preload/accelerator/cpu_share.h"

namespace gpuferry::accelerator {
namespace {

constexpr const char* kLibraryVariable = "TEST_ACCELERATOR";

uint64_t SpedUp() {
  const Tally& tally = ProgramTally();
  return tally.Of(Outcome::kSent).calls + tally.Of(Outcome::kReceived).calls +
         tally.Of(Outcome::kMemcpy).calls;
}

void Launch(CUstream stream, std::function<void()> work) {
  using Work = std::function<void()>;
  const CUhostFn run = [](void* data) { (*std::unique_ptr<Work>(static_cast<Work*>(data)))(); };
  EXPECT_CUDA(cuLaunchHostFunc(stream, run, new Work(std::move(work))));
}

}  // namespace

bool Accelerated() { return std::getenv(kLibraryVariable) != nullptr; }

testing::AssertionResult Counts(uint64_t calls, Outcome outcome,
                                const std::function<void()>& body) {
  const uint64_t before = ProgramTally().Of(outcome).calls;
  const uint64_t sped_up_before = SpedUp();
  body();
  const uint64_t counted = ProgramTally().Of(outcome).calls - before;
  const uint64_t sped_up = SpedUp() - sped_up_before;
  if (!Accelerated() || (counted == calls && sped_up == (outcome < Outcome::kSmall ? calls : 0)))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << counted << " had that outcome; " << sped_up << " sped up";
}

std::string Pattern(size_t bytes, unsigned seed) {
  // A prime, so that no whole number of pages is a period.
  std::string period(10007, '\0');
  std::mt19937 random(seed);
  for (char& byte : period) byte = static_cast<char>(random());
  std::string pattern;
  pattern.reserve(bytes + period.size());
  while (pattern.size() < bytes) pattern += period;
  pattern.resize(bytes);
  return pattern;
}

Hold::Hold(CUstream stream) {
  Launch(stream, [this, release = release_.get_future().share()] {
    const std::future_status status = release.wait_for(std::chrono::seconds(60));
    std::promise(std::move(released_in_time_)).set_value(status == std::future_status::ready);
  });
}

void Hold::Release() {
  if (!std::exchange(held_, false)) return;
  release_.set_value();
  EXPECT_TRUE(in_time_.get());
}

void Delay(CUstream stream, std::function<void()> then) {
  Launch(stream, [then = std::move(then)] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    then();
  });
}

void Rig::SetUp() {
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  EXPECT_CUDA(cuDevicePrimaryCtxRetain(&context, 0));
  EXPECT_CUDA(cuCtxSetCurrent(context));
  stream = NewStream(CU_STREAM_NON_BLOCKING);
  device = DeviceMemory();
  cpu_set_t cpus;
  ASSERT_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
  // With one, the accelerator leaves most copies alone.
  if (Accelerated() && CpuShare("", CPU_COUNT(&cpus), 1) < 2) GTEST_SKIP() << "it needs two CPUs";
}

void Rig::TearDown() {
  if (const auto be_another = FAKE(FakeBeAnotherDriver)) be_another(false);
  EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
}

char* Rig::DeviceMemory(size_t bytes) {
  CUdeviceptr address = 0;
  EXPECT_CUDA(cuMemAlloc(&address, bytes));
  Write(Pointer(address), std::string(bytes, '\0'));
  return Pointer(address);
}

CUstream Rig::NewStream(unsigned flags) {
  CUstream made = nullptr;
  EXPECT_CUDA(cuStreamCreate(&made, flags));
  return made;
}

std::string Rig::Read(const char* device, size_t bytes) {
  std::string read(bytes, '\0');
  EXPECT_CUDA(cuCtxSynchronize());
  for (size_t at = 0; at < bytes; at += kMiB)
    EXPECT_CUDA(cuMemcpyDtoH(&read[at], Address(device + at), std::min(kMiB, bytes - at)));
  return read;
}

void Rig::Write(char* device, const std::string& bytes) {
  for (size_t at = 0; at < bytes.size(); at += kMiB)
    EXPECT_CUDA(cuMemcpyHtoD(Address(device + at), &bytes[at], std::min(kMiB, bytes.size() - at)));
  EXPECT_CUDA(cuCtxSynchronize());
}

}  // namespace gpuferry::accelerator

int main(int argc, char** argv) {
  using namespace gpuferry::accelerator;
  if (int fd = -1; Accelerated() && !ProgramTally().library_loaded) {
    if (std::getenv("LD_PRELOAD") != nullptr || Tally::Share(&fd) == nullptr) return 2;
    fcntl(fd, F_SETFD, 0);
    setenv("LD_PRELOAD", std::getenv(kLibraryVariable), 1);
    // The fake's second GPU would otherwise halve the threads.
    setenv("LOCAL_WORLD_SIZE", "1", 1);
    return execv("/proc/self/exe", argv);
  }
  testing::InitGoogleTest(&argc, argv);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  return RUN_ALL_TESTS();
}
