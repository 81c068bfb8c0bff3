// memcpy is spread over threads if one end is pinned, and is otherwise libc's.
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/accelerator/rig.h"

namespace gpuferry::accelerator {
namespace {

class Memcpy : public Rig {
 protected:
  void SetUp() override {
    Rig::SetUp();
    EXPECT_CUDA(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), kBytes, 0));
  }

  static bool Spreads(void* to, const void* from, size_t bytes = kBytes) {
    const uint64_t before = ProgramTally().Of(Outcome::kMemcpy).calls;
    errno = EDOM;
    EXPECT_EQ(std::memcpy(to, from, bytes), to);
    EXPECT_EQ(errno, EDOM);
    EXPECT_EQ(std::memcmp(to, from, bytes), 0);
    return ProgramTally().Of(Outcome::kMemcpy).calls > before;
  }

  // The value of that line in each helper's status file.
  static std::vector<std::string> OfHelpers(const std::string& key) {
    std::vector<std::string> values;
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::ifstream status(task.path() / "status");
      std::string line;
      if (!std::getline(status, line) || !line.ends_with("gpuferry-copy")) continue;
      while (std::getline(status, line)) {
        if (line.starts_with(key + ":\t")) values.push_back(line.substr(key.size() + 2));
      }
    }
    return values;
  }

  char* pinned = nullptr;
};

TEST_F(Memcpy, IsSpreadOnlyWithinPinnedMemory) {
  NEEDS_ACCELERATOR();
  std::string other(kBytes, '\0');
  EXPECT_TRUE(Spreads(pinned + 3, &host[1], kBytes - 3));
  EXPECT_TRUE(Spreads(&other[2], pinned + 3, kBytes - 5));
  EXPECT_EQ(other.substr(0, 2) + other.substr(kBytes - 3), std::string(5, '\0'));
  EXPECT_FALSE(Spreads(pinned, host.data(), 4 * kMiB - 1));
  EXPECT_FALSE(Spreads(other.data(), host.data()));

  EXPECT_CUDA(cuMemHostRegister(other.data(), 5 * kMiB, 0));
  EXPECT_TRUE(Spreads(other.data(), host.data(), 5 * kMiB));
  EXPECT_FALSE(Spreads(other.data(), host.data(), 5 * kMiB + 1));
  EXPECT_CUDA(cuMemHostUnregister(other.data()));
  EXPECT_FALSE(Spreads(other.data(), host.data(), 5 * kMiB));

  EXPECT_CUDA(cuMemHostRegister(other.data(), kBytes, 0));
  EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
  EXPECT_FALSE(Spreads(other.data(), host.data()));
}

TEST_F(Memcpy, AnOverlapIsLibcs) {
  std::memcpy(pinned, host.data(), kBytes);
  EXPECT_TRUE(
      Counts(0, Outcome::kMemcpy, [&] { std::memmove(pinned + 100, pinned, kBytes - 100); }));
  EXPECT_EQ(std::memcmp(pinned + 100, host.data(), kBytes - 100), 0);
}

TEST_F(Memcpy, CallsNoCudaAndSoWorksInAHostFunction) {
  NEEDS_FAKE();
  NEEDS_ACCELERATOR();
  std::promise<uint64_t> calls;
  Delay(stream, [&] {
    const uint64_t before = FAKE(FakeCalls)();
    EXPECT_TRUE(Spreads(pinned, host.data()));
    calls.set_value(FAKE(FakeCalls)() - before);
  });
  EXPECT_EQ(calls.get_future().get(), 0U);
  EXPECT_CUDA(cuCtxSynchronize());
}

TEST_F(Memcpy, WorksInAHandlerThatInterruptsAnother) {
  static std::string back(kBytes, '\0');
  static const char* source = nullptr;
  static std::atomic<int> handled = 0;
  void* second = nullptr;
  EXPECT_CUDA(cuMemAllocHost(&second, kBytes));
  source = static_cast<char*>(std::memcpy(second, host.data(), kBytes));
  signal(SIGUSR1, [](int) {
    std::memcpy(back.data(), source, kBytes);
    ++handled;
  });
  const std::jthread sender([main = pthread_self()] {
    for (int sent = 1; sent <= 10; ++sent) {
      pthread_kill(main, SIGUSR1);
      while (handled < sent) std::this_thread::yield();
    }
  });
  do {
    Spreads(pinned, host.data());
    EXPECT_CUDA(Send(stream));
  } while (handled < 10);
  EXPECT_TRUE(back == host);
  EXPECT_TRUE(Read(device) == host);
}

TEST_F(Memcpy, HelpersTakeNoSignalsAndSleepWhenIdle) {
  NEEDS_ACCELERATOR();
  EXPECT_TRUE(Spreads(pinned, host.data()));
  const std::vector<std::string> asleep(ProgramTally().threads - 1, "S (sleeping)");
  while (OfHelpers("State") != asleep) std::this_thread::yield();
  for (const std::string& mask : OfHelpers("SigBlk")) {
    for (const int number : {SIGINT, SIGTERM, SIGALRM, SIGCHLD})
      EXPECT_EQ(std::stoull(mask, nullptr, 16) >> (number - 1) & 1, 1U);
  }
}

}  // namespace
}  // namespace gpuferry::accelerator
