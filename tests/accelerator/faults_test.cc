// Failures of the accelerator's own calls, bad addresses, and fork.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "tests/accelerator/rig.h"

namespace gpuferry::accelerator {
namespace {

class Faults : public Rig {
 protected:
  // A mapping whose file has lost its second half.
  static char* Truncated() {
    const int fd = memfd_create("truncated", 0);
    EXPECT_EQ(ftruncate(fd, kBytes / 2), 0);
    return static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  }

  // A send, a receive, and a memcpy each way.
  std::vector<std::function<void()>> CopiesOf(char* memory) {
    void* pinned = nullptr;
    EXPECT_CUDA(cuMemHostAlloc(&pinned, kBytes, 0));
    return {[=, this] { cuMemcpyHtoD(Address(device), memory, kBytes); },
            [=, this] { cuMemcpyDtoH(memory, Address(device), kBytes); },
            [=] { std::memcpy(pinned, memory, kBytes); },
            [=] { std::memcpy(memory, pinned, kBytes); }};
  }
};

class Handler {
 public:
  Handler(int number, void (*handle)(int)) : number_(number) { signal(number, handle); }
  ~Handler() { signal(number_, SIG_DFL); }

 private:
  int number_;
};

TEST_F(Faults, AFailureAtAnyStepLeavesTheCopyToTheDriver) {
  NEEDS_FAKE();
  NEEDS_ACCELERATOR();
  unsigned seed = 1;
  EXPECT_CUDA(Send(stream));
  for (const char* function :
       {"cuPointerGetAttributes", "cuCtxGetDevice", "cuMemGetAddressRange_v2",
        "cuStreamIsCapturing", "cuEventCreate", "cuEventRecord", "cuEventQuery", "cuMemcpyAsync"}) {
    for (const int nth : {1, 2, 4}) {
      SCOPED_TRACE(testing::Message() << function << " " << nth);
      host = Pattern(kBytes, ++seed);
      std::string back(kBytes, '\0');
      FAKE(FakeFail)(function, nth);
      EXPECT_CUDA(Send(stream));
      EXPECT_TRUE(FAKE(FakeFail)(function, nth) || nth > 1);
      EXPECT_CUDA(cuMemcpyDtoHAsync(back.data(), Address(device), kBytes, stream));
      FAKE(FakeFail)("", 0);
      EXPECT_TRUE(back == host);
    }
  }
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(stream)); }));
  EXPECT_EQ(FAKE(FakePinnedBytes)(), 4 * kMiB * ProgramTally().threads);
}

TEST_F(Faults, WithoutPinnedMemoryTheDriverCopies) {
  NEEDS_FAKE();
  // In a process of its own, since the accelerator does not ask again.
  const auto copy = [&] {
    FAKE(FakeFail)("cuMemHostAlloc", 1);
    const bool left = Counts(1, Outcome::kNoBuffers, [&] { Send(stream); });
    _exit(left && Read(device) == host ? 0 : 1);
  };
  EXPECT_EXIT(copy(), testing::ExitedWithCode(0), "^$");
}

TEST_F(Faults, ATruncatedFileEndsTheProgramBySigbus) {
  for (const auto& copy : CopiesOf(Truncated()))
    EXPECT_EXIT(copy(), testing::KilledBySignal(SIGBUS), "");
}

TEST_F(Faults, AHandlerGetsItsFaultOnTheThreadThatMadeTheCall) {
  const Handler handler(SIGBUS, [](int) { _exit(gettid() == getpid() ? 42 : 1); });
  for (const auto& copy : CopiesOf(Truncated()))
    EXPECT_EXIT(copy(), testing::ExitedWithCode(42), "");
}

TEST_F(Faults, AProgramWithAHandlerIsStillSpedUp) {
  const Handler handler(SIGSEGV, [](int) { _exit(1); });
  std::string back(kBytes, '\0');
  const Copy2d rows = Rows2d(false, back.data(), 5001, device, 5000, 5000, 1000);
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(nullptr)); }));
  EXPECT_TRUE(
      Counts(1, Outcome::kReceived, [&] { EXPECT_CUDA(Call(Symbol("cuMemcpy2D_v2"), &rows)); }));
  EXPECT_TRUE(Read(device) == host);
  for (size_t row = 0; row < 1000; ++row)
    EXPECT_TRUE(back.substr(row * 5001, 5001) == host.substr(row * 5000, 5000) + '\0');
}

TEST_F(Faults, AForkedChildGetsTheDriversErrorAndLibcsMemcpy) {
  std::string registered(kBytes, '\0');
  EXPECT_CUDA(cuMemHostRegister(registered.data(), kBytes, 0));
  EXPECT_CUDA(Send(stream));
  EXPECT_CUDA(cuCtxSynchronize());
  EXPECT_TRUE(Counts(0, Outcome::kMemcpy, [&] {
    if (fork() == 0) {
      std::memcpy(registered.data(), host.data(), kBytes);
      _exit(registered == host && Send(stream) == CUDA_ERROR_NOT_INITIALIZED ? 0 : 1);
    }
    int status = 1;
    wait(&status);
    EXPECT_EQ(status, 0);
  }));
  EXPECT_CUDA(cuMemHostUnregister(registered.data()));
}

}  // namespace
}  // namespace gpuferry::accelerator
