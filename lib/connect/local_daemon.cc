#include "lib/connect/local_daemon.h"

#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "lib/base/clock.h"
#include "lib/base/output_file.h"
#include "lib/base/process.h"
#include "lib/base/sockets.h"
#include "lib/base/state_folder.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/connect/channel.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"

namespace gpuferry::connect {
namespace {

// Holds the socket's path, then the settings that the daemon was started with.
constexpr const char* kAddressFile = "/private.address";
constexpr const char* kSocketFile = "/private.sock";
constexpr double kStartSeconds = 150;

// Two commands can share a daemon only if it would see the same GPUs for both.
std::string SettingsOf(const std::vector<std::string>& arguments) {
  std::string settings = absl::StrJoin(arguments, "\n");
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "CUDA_LAUNCH_BLOCKING", "CUDA_DEVICE_MAX_CONNECTIONS"}) {
    if (const char* value = std::getenv(name)) settings += fmt::format("\n{}={}", name, value);
  }
  return settings;
}

// Each number of simulated GPUs has its own history, or a smaller machine would seem to have lost
// some.
std::string HistoryNameFor(const std::string& simulation) {
  const uint64_t gpus = ParseCount(SimulationValue(simulation, "gpus").value_or("1")).value_or(1);
  return gpus > 1 ? fmt::format("simulated-{}-gpus", gpus) : "local";
}

// A socket's path is limited to about 100 bytes, and a state folder's is not.
absl::StatusOr<std::string> SocketFolder(const std::string& state) {
  if (Address::Parse("unix:" + state + kSocketFile).ok()) return state;
  std::string folder = "/tmp/gpuferry-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return SystemError("cannot make a folder in /tmp");
  return folder;
}

}  // namespace

bool ShouldUsePrivateDaemon(const ConnectOptions& options, ConnectPurpose purpose) {
  // The token's file is not opened here, since a pipe can be read only once.
  const bool has_credentials =
      UsesTls(options) || !options.token_file.empty() || !ReadToken(options).value_or("?").empty();
  if (options.server || options.local || has_credentials || ServiceIsInstalled() ||
      Connect(*Address::Parse(kDefaultAddress)).ok())
    return false;
  return purpose != ConnectPurpose::kHistoryOnly || HasStateFolder(HistoryNameFor(""));
}

absl::StatusOr<std::unique_ptr<LocalDaemon>> LocalDaemon::Join(const ConnectOptions& options,
                                                               ConnectPurpose purpose) {
  ASSIGN_OR_RETURN(const StateFolder state, MakeStateFolder(HistoryNameFor(options.simulate)));
  if (!state.notice.empty()) fputs((state.notice + "\n").c_str(), stderr);
  const std::string& folder = state.path;
  ASSIGN_OR_RETURN(FileLock clients, FileLock::Open(folder + kClientsLockFile));
  ASSIGN_OR_RETURN(FileLock daemon, FileLock::Open(folder + kDaemonLockFile));
  std::unique_ptr<LocalDaemon> share(
      new LocalDaemon(folder, std::move(clients), std::move(daemon)));

  std::vector<std::string> arguments = {
      SiblingProgram("gpuferryd"), "--private",   "--metrics-listen=off",
      "--max-queue=1024",          "--state-dir", folder};
  if (!options.simulate.empty()) arguments.push_back("--simulate=" + options.simulate);
  if (!options.data_dir.empty())
    arguments.push_back("--data-dir=" + std::filesystem::absolute(options.data_dir).string());
  for (int attempt = 0; !share->joined_; ++attempt) {
    if (attempt == 50)
      fputs("waiting for another command, such as top, whose private daemon has other settings\n",
            stderr);
    if (attempt > 0) SystemClock().Sleep(0.02);
    ASSIGN_OR_RETURN(share->joined_, share->TryJoin(arguments, purpose));
  }
  return share;
}

absl::StatusOr<bool> LocalDaemon::TryJoin(const std::vector<std::string>& arguments,
                                          ConnectPurpose purpose) {
  ASSIGN_OR_RETURN(FileLock starting, FileLock::Open(folder_ + "/start.lock"));
  starting.Lock(FileLock::Mode::kExclusive);
  clients_.Lock(FileLock::Mode::kShared);  // Waits for a daemon that is stopping.
  const std::string settings = SettingsOf(arguments);
  if (!daemon_.OtherHolder()) {
    RETURN_IF_ERROR(Start(arguments, settings, purpose == ConnectPurpose::kMeasure));
    return true;
  }
  const std::string found = ReadFile(folder_ + kAddressFile).value_or("");
  const size_t end = found.find('\0');
  address_.host = found.substr(0, end);
  const bool any_settings = purpose == ConnectPurpose::kHistoryOnly;
  if (end != std::string::npos && (any_settings || found.substr(end + 1) == settings)) return true;
  clients_.Unlock();
  return false;
}

absl::Status LocalDaemon::Start(std::vector<std::string> arguments, const std::string& settings,
                                bool start_cuda) {
  std::vector<std::string> environment;
  if (start_cuda) environment.push_back(fmt::format("{}=1", kStartCudaVariable));
  unlink((folder_ + kAddressFile).c_str());
  ASSIGN_OR_RETURN(const std::string socket_folder, SocketFolder(folder_));
  address_.host = socket_folder + kSocketFile;
  arguments.push_back("--listen=" + address_.ToString());
  const std::string log_path = folder_ + "/daemon.log";
  ASSIGN_OR_RETURN(const Fd log, OpenFile(log_path, O_WRONLY | O_CREAT | O_TRUNC));
  ASSIGN_OR_RETURN(const Fd nothing, OpenFile("/dev/null", O_RDONLY));
  ASSIGN_OR_RETURN(auto ends, SocketPair());
  absl::StatusOr<Process> daemon =
      Process::Start({.arguments = std::move(arguments),
                      .descriptors = {{STDIN_FILENO, nothing.get()},
                                      {STDOUT_FILENO, ends.second.get()},
                                      {STDERR_FILENO, log.get()}},
                      .environment = std::move(environment),
                      .own_process_group = true});
  if (!daemon.ok())
    return WithHint(
        absl::UnavailableError(daemon.status().message()),
        "a private daemon needs gpuferryd on this machine; to use another one's, pass --server");
  ends.second.Close();
  if (!ReadLine(ends.first.get(), kStartSeconds).ok()) {
    const std::optional<int> exit = daemon->Wait(1);
    std::string said = Trim(ReadFile(log_path).value_or(""));
    if (const size_t error = ("\n" + said).rfind("\nerror: "); error != std::string::npos)
      said.erase(0, error + 7);
    if (said.empty() && exit)
      said = "it " + DescribeExit(*exit) + ", and wrote no log; the disk of " + Quoted(folder_) +
             " may be full";
    if (exit && WIFEXITED(*exit) && WEXITSTATUS(*exit) == 2)
      return ParseErrorText(absl::StatusCode::kInvalidArgument, said);
    return WithContext("the private daemon did not start",
                       ParseErrorText(absl::StatusCode::kUnavailable, said));
  }
  daemon->Detach();
  // On a full disk this command still has to work, and others wait for it instead of joining.
  WriteFile(folder_ + kAddressFile, address_.host + '\0' + settings, 0600).IgnoreError();
  return absl::OkStatus();
}

LocalDaemon::~LocalDaemon() {
  clients_.Unlock();
  const double deadline = SystemClock().Now() + 5;
  while (joined_ && daemon_.OtherHolder() && SystemClock().Now() < deadline) {
    if (const auto other = clients_.OtherHolder(); other && other->mode == FileLock::Mode::kShared)
      return;
    SystemClock().Sleep(0.001);
  }
  if (address_.host.starts_with("/tmp/gpuferry-") && address_.host != folder_ + kSocketFile) {
    rmdir(std::filesystem::path(address_.host).parent_path().c_str());
  }
}

}  // namespace gpuferry::connect
