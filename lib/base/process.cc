#include "lib/base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "lib/base/clock.h"
#include "lib/base/files.h"
#include "lib/base/text.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only Linux declares it.

namespace gpuferry {
namespace {

std::vector<std::string> MergedEnvironment(const std::vector<std::string>& changes) {
  std::vector<std::string> merged = changes;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const auto replaces = [&](const std::string& change) { return change.starts_with(name); };
    if (std::ranges::none_of(changes, replaces)) merged.emplace_back(text);
  }
  return merged;
}

}  // namespace

absl::StatusOr<Process> Process::Start(const Options& options) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Copies above the target numbers, so that one redirection cannot overwrite another's source.
  std::vector<Fd> sources;
  for (const auto& [target, source] : options.descriptors) {
    sources.emplace_back(fcntl(source, F_DUPFD_CLOEXEC, 16));
    posix_spawn_file_actions_adddup2(&actions, sources.back().get(), target);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(
      &attributes,
      POSIX_SPAWN_SETSIGMASK | (options.own_process_group ? POSIX_SPAWN_SETPGROUP : 0));

  std::vector<std::string> arguments = options.arguments;
  std::vector<std::string> environment = MergedEnvironment(options.environment);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, arguments[0].c_str(), &actions, &attributes,
                   NullTerminated(arguments).data(), NullTerminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return Process(pid);
  errno = error;
  return SystemError("cannot start " + Quoted(arguments[0]));
}

Process::Process(Process&& other) noexcept
    : pid_(std::exchange(other.pid_, -1)), status_(other.status_) {}

Process& Process::operator=(Process&& other) noexcept {
  std::swap(pid_, other.pid_);
  std::swap(status_, other.status_);
  return *this;
}

Process::~Process() {
  Signal(SIGKILL);
  Wait(1);
}

void Process::Signal(int signal) const {
  if (pid_ > 0 && !status_) kill(pid_, signal);
}

std::optional<int> Process::Wait(double timeout_seconds) {
  const double deadline = SystemClock().Now() + timeout_seconds;
  while (pid_ > 0 && !status_) {
    int status = 0;
    if (waitpid(pid_, &status, WNOHANG) != 0) status_ = status;
    if (status_ || SystemClock().Now() >= deadline) break;
    SystemClock().Sleep(0.001);
  }
  return status_;
}

std::vector<char*> NullTerminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string DescribeExit(int wait_status) {
  if (WIFEXITED(wait_status)) return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(wait_status),
                     strsignal(WTERMSIG(wait_status)));
}

std::string SiblingProgram(const std::string& name) {
  std::error_code error;
  const std::filesystem::path sibling =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path() / name;
  return !error && std::filesystem::exists(sibling, error) ? sibling.string() : name;
}

absl::StatusOr<std::string> InstalledLibrary(const std::string& name) {
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::read_symlink("/proc/self/exe", error).parent_path().parent_path() /
      "lib/gpuferry" / name;
  if (!error && std::filesystem::exists(path, error)) return path.string();
  return BadInput("{} is not installed in {}", name, Quoted(path.parent_path().string()));
}

}  // namespace gpuferry
