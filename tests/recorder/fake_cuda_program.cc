// fake_cuda_program MODE loads the injected library as the CUDA driver would, and makes up the
// records of a loop: 64 MB of pageable memory to the GPU, a kernel, and 1 MB back.
//   plain             20 steps
//   profiled-before   the same under another profiler, which starts before CUDA
//   profiled-after    or after ten steps
//   graph             20 steps of a batch of 500 small copies, a copy to another GPU, and a graph
//   accelerated       20 steps whose send comes in pieces, as the accelerator makes and reports it
//   window            steps from before the recording starts until after it ends
//   endless           steps until a signal, with a line of output once the recording has ended

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "preload/recorder/protocol.h"
#include "tests/recorder/fake_cupti.h"

namespace gpuferry::cupti {
namespace {

class Program {
 public:
  void StartProfiler() const { Find<decltype(FakeStartProfiler)>(cupti_, "FakeStartProfiler")(); }

  // Returns whether all of it was recorded.
  bool Step() {
    const CopyRecord send{
        .kind = kMemcpy, .copy_kind = kHostToDevice, .source_kind = kPageable, .bytes = 64'000'000};
    const CopyRecord receive{.kind = kMemcpy,
                             .copy_kind = kDeviceToHost,
                             .destination_kind = kPinned,
                             .bytes = 1'000'000};
    const KernelRecord kernel{.kind = kConcurrentKernel, .name = "_Z5RelaxPKfPf\"\n"};
    const bool sent = Run(kMemcpyCall, send, 8'600'000);
    const bool ran = Run(kLaunchCall, kernel, 3'000'000);
    const bool received = Run(kMemcpyCall, receive, 80'000);
    Emit(CallRecord{.kind = kRuntimeCall, .callback = kErrorCall, .start = now_, .end = now_});
    return sent && ran && received;
  }

  void GraphStep() {
    BatchRecord batch{.copy = {.kind = kMemcpy,
                               .copy_kind = kHostToDevice,
                               .source_kind = kPinned,
                               .bytes = 2'000'000},
                      .copies = 500};
    Emit(Schedule(kMemcpyCall, batch.copy, 400'000));
    Emit(batch);
    Run(kMemcpyCall, PeerCopyRecord{.kind = kPeerCopy, .bytes = 64'000'000}, 2'000'000);
    // As in CUPTI, its nodes are recorded, and slowed, only if the graph is not.
    if (Run(kGraphCall, GraphRecord{.kind = kGraph}, 1'000'000)) return;
    Run(kGraphCall, KernelRecord{.kind = kConcurrentKernel, .name = "nodes"}, 1'880'000);
  }

  void AcceleratedStep(void* library) {
    const CopyRecord piece{
        .kind = kMemcpy, .copy_kind = kHostToDevice, .source_kind = kPinned, .bytes = 2'000'000};
    Emit(CallRecord{.kind = kRuntimeCall, .callback = kErrorCall, .start = now_, .end = now_});
    const uint64_t start =
        Find<decltype(recorder::GpuferryRecorderTime)>(library, "GpuferryRecorderTime")();
    for (int i = 0; i < 32; ++i) Run(kMemcpyCall, piece, 160'000);
    Find<decltype(recorder::GpuferryRecordAcceleration)>(library, "GpuferryRecordAcceleration")(
        "HtoD copy", start);
    Run(kLaunchCall, KernelRecord{.kind = kConcurrentKernel, .name = "relax"}, 3'000'000);
    now_ = gpu_free_;
  }

  template <typename Function>
  static Function* Find(void* library, const char* name) {
    return reinterpret_cast<Function*>(dlsym(library, name));
  }

 private:
  template <typename Record>
  bool Emit(const Record& record) const {
    return Find<decltype(FakeEmit)>(cupti_, "FakeEmit")(reinterpret_cast<const Kind*>(&record),
                                                        sizeof record);
  }

  // Sets the work's times, and returns its call.
  template <typename Record>
  CallRecord Schedule(FakeCallback callback, Record& work, uint64_t nanoseconds) {
    constexpr uint64_t kCall = 5000;
    work.correlation = ++correlation_;
    work.start = std::max(now_ + kCall, gpu_free_);
    work.end = gpu_free_ = work.start + nanoseconds;
    const CallRecord call{.kind = kRuntimeCall,
                          .callback = callback,
                          .start = now_,
                          .end = (callback == kMemcpyCall ? work.end : now_) + kCall,
                          .thread = static_cast<uint32_t>(pthread_self()),
                          .correlation = work.correlation};
    now_ = call.end + kCall;
    return call;
  }

  template <typename Record>
  bool Run(FakeCallback callback, Record work, uint64_t nanoseconds) {
    const bool called = Emit(Schedule(callback, work, nanoseconds));
    return Emit(work) && called;
  }

  void* cupti_ = dlopen(FAKE_CUPTI, RTLD_NOW);
  uint64_t now_ = 1'798'000'000'000'000'001;
  uint64_t gpu_free_ = 0;
  uint32_t correlation_ = 0;
};

void Run(const std::string& mode) {
  Program program;
  if (mode == "profiled-before") program.StartProfiler();
  void* library = dlopen(std::getenv(recorder::kInjectionVariable), RTLD_NOW);
  Program::Find<int()>(library, "InitializeInjection")();
  if (mode != "window" && mode != "endless") {
    for (int step = 0; step < 20; ++step) {
      if (mode == "graph") {
        program.GraphStep();
      } else if (mode == "accelerated") {
        program.AcceleratedStep(library);
      } else {
        program.Step();
      }
      if (step == 9 && mode == "profiled-after") program.StartProfiler();
    }
    return;
  }
  const std::string time_up =
      std::string(std::getenv(recorder::kFolderVariable)) + "/" + recorder::kTimeUpFile;
  int steps = 0;
  for (; access(time_up.c_str(), F_OK) != 0; usleep(1000)) steps += program.Step() ? 1 : 0;
  fprintf(stderr, "traced %d steps, then %s\n", steps, program.Step() ? "more" : "none");
  if (mode == "endless") pause();
}

}  // namespace
}  // namespace gpuferry::cupti

int main(int argc, char** argv) { gpuferry::cupti::Run(argc > 1 ? argv[1] : "plain"); }
