// Failures of the accelerator's own calls, bad addresses, and what ends or forks under a copy.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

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
  struct Step {
    const char* function;
    // Each up to this one fails in turn.
    int calls = 1;
    size_t device_pitch = 5000;
    bool after_the_drivers_part = false;
    // Within this many copies, the call is sure to be made.
    int tries = 1;
  };
  unsigned seed = 1;
  EXPECT_CUDA(Send(stream));
  for (const Step& step : std::vector<Step>{{"cuPointerGetAttributes", 4},
                                            {"cuCtxGetDevice", 2},
                                            {"cuMemGetAddressRange_v2"},
                                            {"cuStreamIsCapturing"},
                                            {"cuEventCreate"},
                                            {"cuEventRecord", 4},
                                            {"cuEventQuery"},
                                            // A copy that is kept busy waits for no event.
                                            {.function = "cuEventSynchronize", .tries = 1000},
                                            {"cuMemcpyAsync", 4},
                                            {"cuMemcpyAsync", 2, 5000, true},
                                            {"cuMemcpy2DAsync_v2", 4, 5120}}) {
    for (int nth = 1; nth <= step.calls; ++nth) {
      SCOPED_TRACE(testing::Message() << step.function << " " << nth);
      host = Pattern(5'000'000, ++seed);
      std::string back(host.size(), '\0');
      for (const bool sending : {true, false}) {
        char* memory = sending ? host.data() : back.data();
        const Copy2d rows = Rows2d(sending, memory, 5000, device, step.device_pitch, 5000, 1000);
        bool failed = false;
        for (int tries = 0; !failed && tries < step.tries; ++tries) {
          back.assign(back.size(), '\0');
          if (sending) Write(device, std::string(kBytes, '\0'));
          if (step.after_the_drivers_part) Delay(nullptr);
          FAKE(FakeFail)(step.function, nth);
          EXPECT_CUDA(Call(Symbol("cuMemcpy2D_v2"), &rows));
          failed = FAKE(FakeFail)("", 0);
          EXPECT_CUDA(cuCtxSynchronize());
        }
        EXPECT_TRUE(failed);
      }
      EXPECT_TRUE(back == host);
    }
  }
  host = Pattern(kBytes, 1);
  EXPECT_TRUE(Counts(1, Outcome::kSent, [&] { EXPECT_CUDA(Send(stream)); }));
  EXPECT_EQ(FAKE(FakePinnedBytes)(), 4 * kMiB * ProgramTally().threads);
}

// As when the runtime ends it at exit. The memory is another context's, so that it stays valid.
TEST_F(Faults, TheBuffersContextCanEndDuringACopy) {
  NEEDS_FAKE();
  NEEDS_ACCELERATOR();
  CUcontext other = nullptr;
  EXPECT_CUDA(Call(Symbol("cuCtxCreate_v2"), &other, 0U, 0));
  device = DeviceMemory();
  for (int round = 0; round < 5; ++round) {
    const uint64_t sent = ProgramTally().Of(Outcome::kSent).calls;
    const std::jthread copying([&](const std::stop_token& stop) {
      EXPECT_CUDA(cuCtxSetCurrent(context));
      while (!stop.stop_requested()) EXPECT_CUDA(Send(nullptr));
    });
    while (ProgramTally().Of(Outcome::kSent).calls == sent) std::this_thread::yield();
    const uint64_t calls = FAKE(FakeCalls)();
    while (FAKE(FakeCalls)() < calls + 20) std::this_thread::yield();
    EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
  }
  EXPECT_CUDA(cuDevicePrimaryCtxReset(0));
  EXPECT_TRUE(Read(device) == host);
  EXPECT_CUDA(cuCtxDestroy(other));
}

TEST_F(Faults, AThreadIsCancelledOnlyAfterItsCopy) {
  NEEDS_ACCELERATOR();
  CUresult result = CUDA_ERROR_UNKNOWN;
  std::thread([&] {
    EXPECT_CUDA(cuCtxSetCurrent(context));
    pthread_cancel(pthread_self());
    result = Send(stream);
    int state = PTHREAD_CANCEL_DISABLE;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    EXPECT_EQ(state, PTHREAD_CANCEL_ENABLE);
  }).join();
  EXPECT_CUDA(result);
  EXPECT_TRUE(Read(device) == host);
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
