#include "client/connect/ssh.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "client/connect/local_daemon.h"
#include "common/base/sockets.h"
#include "common/base/text.h"

namespace gpuferry {
namespace {

// The bridge's first line, which also skips whatever the far shell's start-up files print.
constexpr std::string_view kSharedGreeting = "gpuferry-bridge shared";
constexpr std::string_view kPrivateGreeting = "gpuferry-bridge private";
// Long enough to type a passphrase.
constexpr double kInteractiveSeconds = 180;

// ssh hands its command to the far user's shell.
std::string ShellWord(std::string_view text) {
  std::string word = text.starts_with("~/") ? "~/'" : "'";
  for (const char c : text.substr(text.starts_with("~/") ? 2 : 0))
    word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::vector<std::string> SshArguments(const Address& address, const ConnectOptions& options) {
  std::vector<std::string> arguments = options.ssh_command;
  arguments.insert(arguments.end(), {"-T", "-oClearAllForwardings=yes"});
  if (!options.ssh_interactive) arguments.emplace_back("-oBatchMode=yes");
  if (address.port) arguments.push_back(fmt::format("-p{}", *address.port));
  std::string command = ShellWord(options.remote_program) + " bridge";
  if (!options.simulate.empty()) command += " --simulate " + ShellWord(options.simulate);
  arguments.insert(arguments.end(), {"--", address.host, command});
  return arguments;
}

// Ctrl-C must cancel the run through the tunnel, so ssh inherits it ignored. It stays in our
// process group, where it can ask for a passphrase.
absl::StatusOr<Process> StartIgnoringInterrupts(const Process::Options& options) {
  static std::mutex mutex;
  const std::lock_guard guard(mutex);
  const auto previous = signal(SIGINT, SIG_IGN);
  absl::StatusOr<Process> process = Process::Start(options);
  signal(SIGINT, previous);
  return process;
}

void Relay(int from, int to) {
  std::array<char, 65536> block{};
  for (ssize_t got = 0; (got = read(from, block.data(), block.size())) > 0;) {
    if (!WriteAll(to, {block.data(), static_cast<size_t>(got)}).ok()) return;
  }
}

}  // namespace

absl::StatusOr<SshTunnel> OpenSshTunnel(const Address& address, const ConnectOptions& options) {
  ASSIGN_OR_RETURN(auto data, SocketPair());
  ASSIGN_OR_RETURN(auto ssh_errors, SocketPair());
  Process::Options start{
      .arguments = SshArguments(address, options),
      .descriptors = {{STDIN_FILENO, data.second.get()}, {STDOUT_FILENO, data.second.get()}}};
  if (!options.ssh_interactive) start.descriptors[STDERR_FILENO] = ssh_errors.second.get();
  absl::StatusOr<Process> ssh = StartIgnoringInterrupts(start);
  if (!ssh.ok()) return absl::UnavailableError(ssh.status().message());
  data.second.Close();
  ssh_errors.second.Close();

  absl::StatusOr<std::string> line;
  while ((line = ReadLine(data.first.get(),
                          options.ssh_interactive
                              ? std::max(kInteractiveSeconds, options.connect_seconds)
                              : options.connect_seconds))
             .ok()) {
    if (line->ends_with(kSharedGreeting) || line->ends_with(kPrivateGreeting)) {
      return SshTunnel{*std::move(ssh), std::move(data.first), line->ends_with(kPrivateGreeting)};
    }
  }
  const std::optional<int> exit = ssh->Wait(absl::IsUnavailable(line.status()) ? 2 : 0);
  if (exit && WIFEXITED(*exit) && WEXITSTATUS(*exit) == 127) {
    return WithHint(absl::UnavailableError("gpuferry is not on the PATH there"),
                    "install it, or name it with --remote-program");
  }
  std::string cause = exit ? "ssh " + DescribeExit(*exit) : MessageOf(line.status());
  while ((line = ReadLine(ssh_errors.first.get(), 0.05)).ok()) cause = Printable(Trim(*line));
  return WithHint(absl::UnavailableError(cause), "see whether plain ssh to that host works");
}

absl::Status RunBridge(const ConnectOptions& options) {
  const Address address = options.server.value_or(*Address::Parse(kDefaultAddress));
  absl::StatusOr<Fd> daemon = options.local || !options.simulate.empty()
                                  ? absl::UnavailableError("not wanted")
                                  : Connect(address);
  std::unique_ptr<LocalDaemon> own;
  if (!daemon.ok()) {
    ASSIGN_OR_RETURN(own, LocalDaemon::Join(options, false));
    ASSIGN_OR_RETURN(daemon, Connect(own->address()));
  }
  RETURN_IF_ERROR(
      WriteAll(STDOUT_FILENO, fmt::format("{}\n", own ? kPrivateGreeting : kSharedGreeting)));
  // This thread can be left waiting on standard input, so it shares the socket.
  const auto socket = std::make_shared<Fd>(*std::move(daemon));
  std::thread([socket] {
    Relay(STDIN_FILENO, socket->get());
    shutdown(socket->get(), SHUT_RDWR);
  }).detach();
  Relay(socket->get(), STDOUT_FILENO);
  return absl::OkStatus();
}

}  // namespace gpuferry
