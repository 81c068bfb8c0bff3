#include "client/diagnose/recording.h"

#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "client/diagnose/read_trace.h"
#include "common/base/files.h"
#include "common/base/process.h"
#include "common/base/replace_file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "recorder/protocol.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
constexpr const char* kTraceFile = "trace.json";
constexpr double kLongestSeconds = 1e6;

std::atomic<int> signal_to_pass = 0;

absl::StatusOr<std::string> FindRecorder() {
  std::error_code error;
  const fs::path path = fs::read_symlink("/proc/self/exe", error).parent_path().parent_path() /
                        "lib/gpuferry/libgpuferry-recorder.so";
  if (!error && fs::exists(path, error)) return path.string();
  return WithHint(
      BadInput("the recorder is not installed at {}", Quoted(path.string())),
      "recording needs Linux and a whole installation; a trace can be diagnosed anywhere");
}

// So that nothing is found wrong only after the program has run.
absl::Status CheckOptions(const RecordingOptions& options) {
  if (EnvironmentValue(kInjectionVariable)) {
    return WithHint(
        BadInput("{} is set, so another profiler would be in the program, and CUPTI takes "
                 "one at a time",
                 kInjectionVariable),
        "run this outside nsys, ncu and compute-sanitizer, or unset it");
  }
  if (!(options.duration_seconds >= 1e-3)) return BadInput("--duration: it must be at least 1ms");
  if (!options.cupti.empty() && access(options.cupti.c_str(), R_OK) != 0)
    return AsBadInput(SystemError("--cupti: cannot read " + Quoted(options.cupti)));
  if (options.save.empty()) return absl::OkStatus();
  if (std::error_code error; fs::is_directory(options.save, error))
    return BadInput("--save: {} is a folder", Quoted(options.save));
  if (access(fs::absolute(options.save).parent_path().c_str(), W_OK) != 0)
    return AsBadInput(SystemError("--save: cannot write " + Quoted(options.save)));
  return absl::OkStatus();
}

absl::StatusOr<int> RunProgram(const RecordingOptions& options, const std::string& library,
                               const fs::path& folder,
                               const std::function<void(const std::string&)>& say) {
  const auto milliseconds = [](const char* variable, double seconds) {
    return fmt::format("{}={}", variable, std::llround(std::min(seconds, kLongestSeconds) * 1e3));
  };
  std::vector<std::string> environment = {
      fmt::format("{}={}", kInjectionVariable, library),
      fmt::format("{}={}", recorder::kFolderVariable, folder.string()),
      milliseconds(recorder::kSkipVariable, options.skip_seconds),
      milliseconds(recorder::kDurationVariable, options.duration_seconds)};
  if (!options.cupti.empty())
    environment.push_back(
        fmt::format("{}={}", recorder::kCuptiVariable, fs::absolute(options.cupti).string()));
  absl::StatusOr<Process> program =
      Process::Start({.arguments = options.command, .environment = environment});
  if (!program.ok()) return AsBadInput(program.status());

  // The terminal gives the program its own Ctrl-C. The recording outlives it.
  const auto pass_on = [](int number) { signal_to_pass = number; };
  const auto on_interrupt = signal(SIGINT, SIG_IGN);
  const auto on_terminate = signal(SIGTERM, pass_on);
  std::optional<int> status;
  for (bool said = false; !(status = program->Wait(0)); usleep(20'000)) {
    if (const int number = signal_to_pass.exchange(0)) program->Signal(number);
    if (said || access((folder / recorder::kTimeUpFile).c_str(), F_OK) != 0) continue;
    said = true;
    say(fmt::format("recorded {}; the diagnosis comes when the program ends, or after Ctrl-C",
                    FormatSeconds(options.duration_seconds)));
  }
  signal(SIGINT, on_interrupt);
  signal(SIGTERM, on_terminate);
  return WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
}

// Joins the processes' lines into one trace. A line without its end was cut off.
absl::Status WriteTrace(const std::vector<fs::path>& parts, bool gzip, int fd) {
  gzFile file = gzdopen(dup(fd), gzip ? "wb3" : "wbT");
  if (file == nullptr) return SystemError("cannot write");
  const char* separator = "";
  gzputs(file, "{\"traceEvents\":[");
  for (const fs::path& part : parts) {
    std::ifstream lines(part);
    for (std::string line; std::getline(lines, line) && !lines.eof();) {
      gzputs(file, std::exchange(separator, ","));
      gzputs(file, ("\n" + line).c_str());
    }
  }
  const bool written = gzputs(file, "\n]}\n") > 0;
  return gzclose(file) == Z_OK && written ? absl::OkStatus()
                                          : SystemError("the trace is incomplete");
}

absl::StatusOr<Trace> Collect(const RecordingOptions& options, const fs::path& folder,
                              const std::function<void(const std::string&)>& say) {
  std::vector<fs::path> parts;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().filename() != recorder::kTimeUpFile) parts.push_back(entry.path());
  }
  if (parts.empty()) {
    return WithHint(
        BadInput("nothing was recorded: {} never started CUDA", Quoted(options.command[0])),
        "a container, sudo or a job scheduler does not pass the recorder on: run "
        "gpuferry diagnose inside it");
  }
  const std::string path = folder / kTraceFile;
  RETURN_IF_ERROR(ReplaceFile(path, 0600, [&](int fd) { return WriteTrace(parts, false, fd); }));
  absl::StatusOr<Trace> trace = ReadTrace(path, "the recording failed");
  if (!trace.ok()) {
    const absl::Status failure = BadInput("{}", MessageOf(trace.status()));
    return options.skip_seconds > 0 ? WithHint(failure, "the program may have ended within --skip")
                                    : failure;
  }
  if (options.save.empty()) return trace;
  const absl::Status saved = ReplaceFile(options.save, 0644, [&](int fd) {
    return WriteTrace(parts, options.save.ends_with(".gz"), fd);
  });
  say(saved.ok() ? "saved the trace as " + Quoted(options.save) : MessageOf(saved));
  return trace;
}

}  // namespace

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  if (!path_.empty()) fs::remove_all(path_, error);
}

std::string TemporaryFolder::Keep() { return fs::path(std::exchange(path_, "")) / kTraceFile; }

absl::StatusOr<Recording> Record(const RecordingOptions& options,
                                 const std::function<void(const std::string&)>& say) {
  RETURN_IF_ERROR(CheckOptions(options));
  ASSIGN_OR_RETURN(const std::string library, FindRecorder());
  std::string folder =
      fs::absolute(EnvironmentValue("TMPDIR").value_or("/tmp")) / "gpuferry-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return AsBadInput(SystemError("cannot make the folder " + Quoted(folder)));
  auto owner = std::make_unique<TemporaryFolder>(folder);
  ASSIGN_OR_RETURN(const int status, RunProgram(options, library, folder, say));
  return Recording{status, Collect(options, folder, say), std::move(owner)};
}

}  // namespace gpuferry
