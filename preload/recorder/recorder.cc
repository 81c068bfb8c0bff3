// The CUDA driver loads this library, when CUDA_INJECTION64_PATH names it, and calls
// InitializeInjection. It prints nothing and never fails the program: trouble goes in its file.

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>

#include "preload/recorder/cupti_library.h"
#include "preload/recorder/events.h"
#include "preload/recorder/protocol.h"

namespace gpuferry::recorder {
namespace {

using std::chrono::milliseconds;

// A process that is killed, or leaves through _exit, loses what CUPTI still holds: its latest
// records, and the buffer of a thread that was in a call at each flush.
constexpr size_t kBufferBytes = 256 << 10;
constexpr int kFlushesAfterStop = 8;
constexpr milliseconds kFlushPeriod(250);
constexpr uint32_t kMostCallbacks = 2048;
constexpr std::array kGpuKinds = {cupti::kMemcpy, cupti::kMemset, cupti::kConcurrentKernel};
// Older versions lack the last. With it, a graph's nodes cost nothing each.
constexpr std::array kOptionalKinds = {cupti::kPeerCopy, cupti::kGraph};
constexpr const char* kClash =
    "another profiler in the program uses CUPTI, which takes one at a time; run without "
    "torch.profiler, jax.profiler or nsys, or diagnose that profiler's own trace";

milliseconds TimeIn(const char* variable) {
  const char* text = std::getenv(variable);
  return milliseconds(text == nullptr ? 0 : std::strtoll(text, nullptr, 10));
}

// Recording every call would cost programs of many small calls far more.
bool IsWanted(std::string_view call) {
  constexpr std::array kParts = {"Launch", "Memcpy", "Memset",       "Synchronize",        "Malloc",
                                 "Alloc",  "Free",   "HostRegister", "PointerGetAttribute"};
  return std::ranges::any_of(
      kParts, [&](const char* part) { return call.find(part) != std::string_view::npos; });
}

class Recorder {
 public:
  // Never destroyed, since CUPTI's threads call it until the process is gone.
  static Recorder& Get() {
    static auto* const recorder = new Recorder;
    return *recorder;
  }

  void Begin(const std::string& folder) {
    folder_ = folder;
    std::string path = folder + "/" + kProcessFilePrefix + "XXXXXX";
    file_ = mkostemp(path.data(), O_CLOEXEC | O_APPEND);
    // CUPTI has to start on this thread and before any context, so a skipped time's records are
    // made and then dropped.
    if (file_ < 0 || !Start()) return;
    std::atexit([] { Get().Finish(); });
    // The program's signals have to reach its own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    const auto run = [](void* /*unused*/) -> void* {
      Get().KeepTime();
      return nullptr;
    };
    if (pthread_create(&thread, nullptr, run, nullptr) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  // 0 unless it is recording.
  uint64_t Time() const {
    uint64_t now = 0;
    if (state_ == State::kRecording) cupti_.get_timestamp(&now);
    return now;
  }

  void RecordAcceleration(const char* name, uint64_t start) {
    const uint64_t end = Time();
    if (start == 0 || start < from_ || end < start) return;
    std::array<char, 256> line{};
    // CUPTI knows a thread by this number too.
    snprintf(line.data(), line.size(),
             R"({"ph":"X","cat":"%s","name":"%s","pid":%d,"tid":%u,"ts":%lu.%03lu,"dur":%lu.%03lu})"
             "\n",
             kAcceleratorCategory, name, process_, static_cast<uint32_t>(pthread_self()),
             start / 1000, start % 1000, (end - start) / 1000, (end - start) % 1000);
    Write(line.data());
  }

 private:
  enum class State { kRecording, kDraining, kStopped };

  void KeepTime() {
    if (skip_.count() > 0) {
      std::this_thread::sleep_for(skip_);
      const std::lock_guard lock(mutex_);
      uint64_t now = 0;
      if (state_ == State::kRecording && cupti_.get_timestamp(&now) == cupti::kSuccess) from_ = now;
    }
    const auto end = std::chrono::steady_clock::now() + duration_;
    for (auto now = std::chrono::steady_clock::now(); now < end;
         now = std::chrono::steady_clock::now()) {
      std::this_thread::sleep_until(std::min(end, now + kFlushPeriod));
      const std::lock_guard lock(mutex_);
      if (state_ != State::kRecording) return;
      cupti_.flush_all(0);
      NoteGpus();
    }
    // CUPTI keeps a thread's buffer until that thread's call returns.
    for (int flush = 0; flush < kFlushesAfterStop && !Stop(State::kDraining); ++flush)
      std::this_thread::sleep_for(kFlushPeriod);
    close(open((folder_ + "/" + kTimeUpFile).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  }

  bool Start() {
    const std::vector<std::string> candidates = CuptiCandidates();
    std::string problem =
        "no libcupti was found in the program, its Python packages or a CUDA toolkit; install "
        "one (pip's nvidia-cuda-cupti, or conda-forge's cuda-cupti), or name it with --cupti";
    for (const std::string& path : candidates) {
      const std::optional<cupti::Functions> loaded = LoadCupti(path);
      if (!loaded && candidates.size() == 1) problem = path + " cannot be loaded as a libcupti";
      if (!loaded) continue;
      cupti_ = *loaded;
      const cupti::Result result = Attach();
      if (result == cupti::kSuccess) {
        state_ = State::kRecording;
        Note(kRecorderCategory, "CUPTI " + std::to_string(cupti_.version));
        NoteFrameworks();
        return true;
      }
      const char* reason = "an unknown error";
      cupti_.get_result_string(result, &reason);
      problem = path + " would not start: " + reason +
                "; name one that is no newer than the driver with --cupti";
      if (result != cupti::kMultipleSubscribers) continue;
      problem = kClash;
      break;
    }
    Note(kProblemCategory, problem);
    return false;
  }

  cupti::Result Attach() {
    // Only a question: holding the subscription would break a profiler that the program starts.
    void* subscriber = nullptr;
    const cupti::Callback ignore = [](void*, cupti::Domain, uint32_t, const void*) {};
    cupti::Result result = cupti_.subscribe(&subscriber, ignore, nullptr);
    if (result != cupti::kSuccess) return result;
    cupti_.unsubscribe(subscriber);
    result = cupti_.register_callbacks(LendBuffer, TakeBuffer);
    for (const cupti::Kind kind : kGpuKinds) {
      if (result == cupti::kSuccess) result = cupti_.enable(kind);
    }
    if (result != cupti::kSuccess) return result;
    for (const cupti::Kind kind : kOptionalKinds) cupti_.enable(kind);
    RecordCalls(true);
    return result;
  }

  void RecordCalls(bool on) const {
    for (const auto& [domain, kind, choose] :
         {std::tuple(cupti::kDriverDomain, cupti::kDriverCall, cupti_.enable_driver_api),
          {cupti::kRuntimeDomain, cupti::kRuntimeCall, cupti_.enable_runtime_api}}) {
      if (choose == nullptr) {
        (on ? cupti_.enable : cupti_.disable)(kind);
        continue;
      }
      for (uint32_t id = 1; id < kMostCallbacks; ++id) {
        const char* name = nullptr;
        if (cupti_.get_callback_name(domain, id, &name) == cupti::kSuccess && IsWanted(name))
          choose(id, on ? 1 : 0);
      }
    }
  }

  void NoteFrameworks() {
    const std::vector<std::string> libraries = LoadedLibraries();
    for (const auto& [part, framework] : {std::pair("/libtorch_cuda", "pytorch"),
                                          {"/jaxlib/", "jax"},
                                          {"/cupy/", "cupy"},
                                          {"/numba", "numba"}}) {
      const auto has_part = [name = part](const std::string& path) {
        return path.find(name) != std::string::npos;
      };
      if (std::ranges::any_of(libraries, has_part)) Note(kFrameworkCategory, framework);
    }
  }

  void NoteGpus() {
    if (gpus_ > 0) return;
    for (const std::string& uuid : GpuUuids()) Write(NoteOf(kGpuCategory, uuid, process_, gpus_++));
  }

  // Returns whether CUPTI has given every buffer back.
  bool Stop(State next) {
    const std::lock_guard lock(mutex_);
    if (state_ == State::kRecording) {
      cupti_.flush_all(0);
      RecordCalls(false);
      for (const cupti::Kind kind : kGpuKinds) cupti_.disable(kind);
      for (const cupti::Kind kind : kOptionalKinds) cupti_.disable(kind);
      NoteFrameworks();
      NoteGpus();
    }
    if (state_ == State::kRecording || state_ == State::kDraining)
      cupti_.flush_all(cupti::kForcedFlush);
    if (state_ != State::kStopped) state_ = next;
    return buffers_out_ == 0;
  }

  void Finish() {
    // A forked child has the handler, but none of the threads.
    if (getpid() != process_ || Stop(State::kStopped)) return;
    Note(kProblemCategory,
         "CUPTI kept some records: either the program started another profiler, such as "
         "torch.profiler, which took them, or it exited while a thread was in a CUDA call");
  }

  static void LendBuffer(uint8_t** buffer, size_t* size, size_t* most_records) {
    *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
    *size = *buffer == nullptr ? 0 : kBufferBytes;
    *most_records = 0;
    if (*buffer != nullptr) ++Get().buffers_out_;
  }

  static void TakeBuffer(void* context, uint32_t stream, uint8_t* buffer, size_t /*size*/,
                         size_t used) {
    Recorder& self = Get();
    std::string lines;
    for (cupti::Kind* record = nullptr;
         self.cupti_.get_next_record(buffer, used, &record) == cupti::kSuccess;) {
      if (StartOf(*record) >= self.from_) lines += EventOf(self.cupti_, *record, self.process_);
    }
    std::free(buffer);
    self.Write(lines);
    --self.buffers_out_;
    size_t dropped = 0;
    self.cupti_.get_dropped_records(context, stream, &dropped);
    if (dropped > 0) self.Note(kProblemCategory, "CUPTI dropped some records");
  }

  void Note(std::string_view category, std::string_view text) {
    Write(NoteOf(category, text, process_));
  }

  // After a short write, as on a full disk, the file must end with that broken line.
  void Write(std::string_view lines) {
    const int program_errno = errno;
    if (!write_failed_ && getpid() == process_ &&
        write(file_, lines.data(), lines.size()) != static_cast<ssize_t>(lines.size())) {
      write_failed_ = true;
      fchmod(file_, S_IRUSR);
    }
    errno = program_errno;
  }

  // Read on the program's own thread, which could otherwise be changing the environment.
  const milliseconds skip_ = TimeIn(kSkipVariable);
  const milliseconds duration_ = TimeIn(kDurationVariable);
  const pid_t process_ = getpid();
  std::string folder_;
  int file_ = -1;
  cupti::Functions cupti_{};
  // Earlier records are dropped.
  std::atomic<uint64_t> from_ = skip_.count() > 0 ? UINT64_MAX : 0;
  std::atomic<int> buffers_out_ = 0;
  std::atomic<bool> write_failed_ = false;
  std::mutex mutex_;
  std::atomic<State> state_ = State::kStopped;
  size_t gpus_ = 0;
};

}  // namespace

uint64_t GpuferryRecorderTime() { return Recorder::Get().Time(); }

void GpuferryRecordAcceleration(const char* name, uint64_t start) {
  Recorder::Get().RecordAcceleration(name, start);
}

}  // namespace gpuferry::recorder

extern "C" int InitializeInjection() {
  static std::atomic<bool> begun = false;
  const char* folder = std::getenv(gpuferry::recorder::kFolderVariable);
  if (folder != nullptr && !begun.exchange(true)) gpuferry::recorder::Recorder::Get().Begin(folder);
  return 1;
}
