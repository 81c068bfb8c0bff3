#include "lib/connect/ssh.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <mutex>
#include <thread>

#include "lib/base/sockets.h"
#include "lib/connect/local_daemon.h"
#include "lib/connect/local_socket.h"
#include "lib/connect/login_pacer.h"
#include "lib/connect/ssh_command.h"

namespace gpuferry::connect {
namespace {

// The bridge's first line, which also skips whatever the far shell's start-up files print.
constexpr std::string_view kSharedGreeting = "gpuferry-bridge shared\n";
constexpr std::string_view kPrivateGreeting = "gpuferry-bridge private\n";
constexpr std::string_view kDownGreeting = "gpuferry-bridge down\n";
// Long enough to type a passphrase.
constexpr double kInteractiveSeconds = 180;
// For all that ssh and the far shell print before the greeting.
constexpr size_t kMaxPreambleMebibytes = 1;
constexpr int kSshFailed = 255;
constexpr int kCommandNotFound = 127;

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

// Appends what the socket has now, within the limit. False once it has ended.
bool ReadWaitingErrors(int socket, std::string& errors) {
  std::array<char, 4096> block{};
  ssize_t got = -1;
  while (errors.size() <= kMaxPreambleMebibytes << 20 &&
         (got = recv(socket, block.data(), block.size(), MSG_DONTWAIT)) > 0)
    errors.append(block.data(), got);
  return got != 0;
}

// Reads a starting ssh's output up to the greeting, and its standard error meanwhile, which would
// block it once full. Returns whether the daemon is private. ABORTED at the end of the output.
absl::StatusOr<bool> ReadGreeting(int output, int error_socket, std::string& errors,
                                  const std::function<absl::Status()>& keep_waiting) {
  constexpr int kPollMilliseconds = 100;
  std::array<pollfd, 2> streams = {{{output, POLLIN}, {error_socket, POLLIN}}};
  std::string text;
  const auto has_room = [&] { return text.size() + errors.size() <= kMaxPreambleMebibytes << 20; };
  while (has_room()) {
    RETURN_IF_ERROR(keep_waiting());
    poll(streams.data(), streams.size(), kPollMilliseconds);
    if (!ReadWaitingErrors(error_socket, errors)) streams[1].fd = -1;
    // A byte at a time, since gRPC's first bytes follow at once and have to stay in the socket.
    for (char c = 0; has_room();) {
      const ssize_t got = recv(output, &c, 1, MSG_DONTWAIT);
      if (got < 0 && errno == EAGAIN) break;
      if (got <= 0) return absl::AbortedError("it ended without an answer");
      text += c;
      if (text.ends_with(kSharedGreeting) || text.ends_with(kPrivateGreeting))
        return text.ends_with(kPrivateGreeting);
      if (text.ends_with(kDownGreeting)) {
        return WithHint(absl::UnavailableError("its gpuferryd service is down"),
                        "see 'systemctl status gpuferryd' there, or use --local there");
      }
    }
  }
  return WithHint(Error(absl::StatusCode::kUnavailable,
                        "it printed more than the limit of {} MiB before gpuferry answered",
                        kMaxPreambleMebibytes),
                  "check --remote-program, and what the shell's start-up files print there");
}

absl::StatusOr<SshTunnel> LogIn(const std::vector<std::string>& arguments, bool interactive,
                                const std::function<absl::Status()>& keep_waiting, bool& dropped) {
  ASSIGN_OR_RETURN(auto data, SocketPair());
  ASSIGN_OR_RETURN(auto ssh_errors, SocketPair());
  Process::Options start{
      .arguments = arguments,
      .descriptors = {{STDIN_FILENO, data.second.get()}, {STDOUT_FILENO, data.second.get()}}};
  if (!interactive) start.descriptors[STDERR_FILENO] = ssh_errors.second.get();
  absl::StatusOr<Process> ssh = StartIgnoringInterrupts(start);
  if (!ssh.ok()) return absl::UnavailableError(ssh.status().message());
  data.second.Close();
  ssh_errors.second.Close();

  std::string errors;
  const absl::StatusOr<bool> is_private =
      ReadGreeting(data.first.get(), ssh_errors.first.get(), errors, keep_waiting);
  if (is_private.ok()) return SshTunnel{*std::move(ssh), std::move(data.first), *is_private};
  const absl::Status& failure = is_private.status();
  if (!absl::IsAborted(failure) && !absl::IsDeadlineExceeded(failure)) return failure;

  const std::optional<int> exit = ssh->Wait(absl::IsAborted(failure) ? 2 : 0);
  const int code = exit && WIFEXITED(*exit) ? WEXITSTATUS(*exit) : 0;
  if (code == kCommandNotFound) {
    return WithHint(absl::UnavailableError("gpuferry is not on the PATH there"),
                    "install it with 'gpuferry setup', or name it with --remote-program");
  }
  ReadWaitingErrors(ssh_errors.first.get(), errors);
  SshComplaint complaint = ReadComplaint(errors);
  // ssh closes its output just before it exits, and a loaded machine can delay that.
  dropped = complaint.dropped && absl::IsAborted(failure) && (!exit || code == kSshFailed);
  if (complaint.cause.empty())
    complaint.cause = exit ? "ssh " + DescribeExit(*exit) : MessageOf(failure);
  return WithHint(absl::UnavailableError(complaint.cause),
                  "see whether plain ssh to that host works");
}

absl::StatusOr<Fd> ConnectToShared(const Address& address) {
  ASSIGN_OR_RETURN(std::optional<LocalSocket> local, FindLocalSocket(address, /*tls=*/false));
  if (!local) return Connect(address);
  fcntl(local->connection.get(), F_SETFL, 0);
  return std::move(local->connection);
}

void Relay(int from, int to) {
  std::array<char, 65536> block{};
  for (ssize_t got = 0; (got = read(from, block.data(), block.size())) > 0;) {
    if (!WriteAll(to, {block.data(), static_cast<size_t>(got)}).ok()) return;
  }
}

}  // namespace

absl::StatusOr<SshTunnel> OpenSshTunnel(const Address& address, const ConnectOptions& options,
                                        const std::function<absl::Status()>& still_wanted) {
  const std::vector<std::string> arguments = SshCommand(address, options);
  const double timeout = options.ssh_interactive
                             ? std::max(kInteractiveSeconds, options.connect_seconds)
                             : options.connect_seconds;
  LoginPacer alone(SystemClock());
  LoginPacer& pacer = options.ssh_logins != nullptr ? *options.ssh_logins : alone;
  absl::StatusOr<SshTunnel> tunnel;
  RETURN_IF_ERROR(pacer.LogIn(timeout, [&](const auto& in_time, bool& dropped) {
    const auto keep_waiting = [&] {
      RETURN_IF_ERROR(still_wanted());
      return in_time();
    };
    tunnel = LogIn(arguments, options.ssh_interactive, keep_waiting, dropped);
    return tunnel.status();
  }));
  return tunnel;
}

absl::Status RunBridge(const ConnectOptions& options) {
  const Address address = options.server.value_or(*Address::Parse(kDefaultAddress));
  const bool wants_private = options.local || !options.simulate.empty();
  absl::StatusOr<Fd> daemon =
      wants_private ? absl::UnavailableError("not wanted") : ConnectToShared(address);
  if (!daemon.ok() && !wants_private && ServiceIsInstalled())
    return WriteAll(STDOUT_FILENO, kDownGreeting);
  std::unique_ptr<LocalDaemon> own;
  if (!daemon.ok()) {
    ASSIGN_OR_RETURN(own, LocalDaemon::Join(options, ConnectPurpose::kMeasure));
    ASSIGN_OR_RETURN(daemon, Connect(own->address()));
  }
  RETURN_IF_ERROR(WriteAll(STDOUT_FILENO, own ? kPrivateGreeting : kSharedGreeting));
  // This thread can be left waiting on standard input, so it shares the socket.
  const auto socket = std::make_shared<Fd>(*std::move(daemon));
  std::thread([socket] {
    Relay(STDIN_FILENO, socket->get());
    shutdown(socket->get(), SHUT_RDWR);
  }).detach();
  Relay(socket->get(), STDOUT_FILENO);
  return absl::OkStatus();
}

}  // namespace gpuferry::connect
