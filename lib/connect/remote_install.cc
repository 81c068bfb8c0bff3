#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "lib/base/files.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/connect/ssh.h"
#include "lib/connect/ssh_command.h"

namespace gpuferry::connect {
namespace {

// The script has said why.
constexpr int kRefused = 90;
// It is installed, but the name gpuferry leads to another program there.
constexpr int kShadowed = 91;
constexpr const char* kInstalledProgram = "~/.local/lib/gpuferry/current/bin/gpuferry";

constexpr const char* kScript =
#include "setup.sh.inc"
    ;

std::string ScriptOnOneLine() {
  std::vector<std::string> lines = Split(kScript, '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
  return absl::StrJoin(lines, " ");
}

// As the script calls it.
absl::StatusOr<std::string> KindOfPackage(const Fd& file, const std::string& path) {
  std::string start(2, '\0');
  ReadExactly(file.get(), 0, start.data(), start.size()).IgnoreError();
  if (start == "\x1f\x8b") return "tarball";
  if (start == "PK") return "wheel";
  return WithHint(BadInput("{} is neither a wheel nor a .tar.gz file", Quoted(path)),
                  "scripts/release.sh makes both");
}

int WaitForEnd(Process& process) {
  std::optional<int> exit;
  while (!exit) exit = process.Wait(1);
  return *exit;
}

}  // namespace

absl::StatusOr<Temporary> PackOwnInstallation() {
  namespace fs = std::filesystem;
  const fs::path daemon = SiblingProgram("gpuferryd");
  if (!daemon.is_absolute()) {
    return WithHint(BadInput("this installation has no gpuferryd to send"),
                    "name a Linux wheel or a tarball after the host");
  }
  const fs::path root = daemon.parent_path().parent_path();
  std::vector<std::string> tar = {
      "tar", "-czf", "-", "-C", root, "./bin/gpuferry", "./bin/gpuferryd", "./bin/gpuferry-worker"};
  std::error_code error;
  for (const char* path : {"./lib/libgpuferry_staged.so.1", "./share/doc/gpuferry"}) {
    if (fs::exists(root / path, error)) tar.emplace_back(path);
  }
  // Under ~/.local, this folder also has the releases that setup has installed here.
  for (const fs::path& library : fs::directory_iterator(root / "lib/gpuferry", error)) {
    if (library.filename().string().starts_with("lib"))
      tar.push_back("./lib/gpuferry" / library.filename());
  }
  ASSIGN_OR_RETURN(auto packed, Temporary::MakeFile(TemporaryFolder() + "/gpuferry-", 0600));
  ASSIGN_OR_RETURN(Process packing, Process::Start({tar, {{STDOUT_FILENO, packed.second.get()}}}));
  if (const int exit = WaitForEnd(packing); exit != 0) {
    return Error(absl::StatusCode::kFailedPrecondition, "cannot pack this installation: tar {}",
                 DescribeExit(exit));
  }
  return std::move(packed.first);
}

absl::StatusOr<std::string> InstallOverSsh(const ConnectOptions& options,
                                           const std::string& package) {
  const absl::StatusOr<Fd> file = OpenFile(package, O_RDONLY);
  if (!file.ok()) return AsBadInput(file.status());
  ASSIGN_OR_RETURN(const std::string kind, KindOfPackage(*file, package));
  const Address host = options.server.value_or(Address());
  const std::string command = fmt::format("sh -c {} sh {}", ShellWord(ScriptOnOneLine()), kind);
  // What the remote shell's start-up files print must stay out of our standard output.
  absl::StatusOr<Process> ssh = Process::Start(
      {.arguments = SshRunning(host, options, command),
       .descriptors = {{STDIN_FILENO, file->get()}, {STDOUT_FILENO, STDERR_FILENO}}});
  if (!ssh.ok()) return absl::UnavailableError(ssh.status().message());
  const int exit = WaitForEnd(*ssh);
  if (exit == 0) return ConnectOptions().remote_program;
  if (WIFEXITED(exit) && WEXITSTATUS(exit) == kShadowed) return kInstalledProgram;
  if (WIFEXITED(exit) && WEXITSTATUS(exit) == kRefused) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "nothing was installed on {}, as said above", host.ToString());
  }
  return WithHint(Error(absl::StatusCode::kUnavailable, "cannot reach {}: ssh {}", host.ToString(),
                        DescribeExit(exit)),
                  "see whether plain ssh to that host works");
}

}  // namespace gpuferry::connect
