#include "client/programs/recording.h"

#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <atomic>
#include <cmath>
#include <csignal>
#include <filesystem>

#include "lib/analysis/trace/read_trace.h"
#include "lib/base/files.h"
#include "lib/base/output_file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "preload/recorder/protocol.h"

namespace gpuferry {
namespace {

namespace fs = std::filesystem;

using recorder::kInjectionVariable;

constexpr double kLongestSeconds = 1e6;

std::atomic<int> signal_to_pass = 0;

absl::StatusOr<std::string> FindRecorder() {
  absl::StatusOr<std::string> path = InstalledLibrary("libgpuferry-recorder.so");
  if (path.ok()) return path;
  return WithHint(
      path.status(),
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

absl::Status WriteTrace(trace::RecordedText text, bool gzip, int fd) {
  gzFile file = gzdopen(dup(fd), gzip ? "wb3" : "wbT");
  if (file == nullptr) return SystemError("write failed");
  absl::Status status;
  for (std::string piece; status.ok() && !(piece = text.Next()).empty();) {
    if (gzwrite(file, piece.data(), static_cast<unsigned>(piece.size())) <= 0)
      status = SystemError("write failed");
  }
  if (gzclose(file) != Z_OK) status.Update(SystemError("write failed"));
  return status;
}

absl::StatusOr<trace::Trace> Read(const RecordingOptions& options, const std::string& folder) {
  if (!trace::RecordedText(folder).has_processes()) {
    return WithHint(
        BadInput("nothing was recorded: {} never started CUDA", Quoted(options.command[0])),
        "a container, sudo or a job scheduler does not pass the recorder on: run "
        "gpuferry diagnose inside it");
  }
  absl::StatusOr<trace::Trace> trace = trace::ReadTrace(folder, "the recording failed");
  if (trace.ok()) return trace;
  const absl::Status failure = BadInput("{}", MessageOf(trace.status()));
  return options.skip_seconds > 0 ? WithHint(failure, "the program may have ended within --skip")
                                  : failure;
}

}  // namespace

std::vector<std::string> FilesNamedBy(const std::vector<std::string>& command) {
  std::vector<std::string> files = command;
  for (const std::string& word : command) {
    if (const size_t equals = word.find('='); equals != std::string::npos)
      files.push_back(word.substr(equals + 1));
  }
  for (const std::string& folder : Split(EnvironmentValue("PATH").value_or(""), ':'))
    files.push_back(fs::path(folder) / command.front());
  return files;
}

absl::StatusOr<Recording> Record(const RecordingOptions& options,
                                 const std::function<void(const std::string&)>& say) {
  RETURN_IF_ERROR(CheckOptions(options));
  ASSIGN_OR_RETURN(const std::string library, FindRecorder());
  const fs::path parent = fs::absolute(TemporaryFolder());
  absl::StatusOr<Temporary> made = Temporary::MakeFolder(parent / "gpuferry-");
  if (!made.ok())
    return AsBadInput(WithContext("cannot record in " + Quoted(parent.string()), made.status()));
  const std::string folder = made->path();
  ASSIGN_OR_RETURN(const int status, RunProgram(options, library, folder, say));
  Recording recording{status, Read(options, folder), {}, false, *std::move(made)};
  if (recording.trace.ok() && !options.save.empty()) {
    recording.stored = WriteOutput(options.save, [&](int fd) {
      return WriteTrace(trace::RecordedText(folder), options.save.ends_with(".gz"), fd);
    });
    recording.saved = recording.stored.ok();
    if (recording.saved) say("saved the trace as " + Quoted(options.save));
  }
  if (trace::RecordedText(folder).is_cut_short()) {
    recording.stored.Update(WithHint(
        Error(absl::StatusCode::kDataLoss, "the recording lacks its end: {} had no room for it",
              Quoted(parent.string())),
        "set TMPDIR to a folder with more room, or give a shorter --duration"));
  }
  return recording;
}

}  // namespace gpuferry
