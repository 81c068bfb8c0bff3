// gpuferryd: puts the daemon together, and serves until it is told to stop.
#include <grp.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>

#include "lib/base/file_lock.h"
#include "lib/base/process.h"
#include "lib/base/state_folder.h"
#include "lib/base/text.h"
#include "server/daemon/metrics/endpoint.h"
#include "server/daemon/metrics/metrics.h"
#include "server/daemon/options.h"
#include "server/daemon/rpc/acceptor.h"
#include "server/daemon/rpc/server.h"
#include "server/daemon/store/rescue.h"
#include "server/worker/ipc/channel.h"

namespace gpuferry {
namespace {

// The run thread raises this one when the GPUs are known.
constexpr int kReadySignal = SIGUSR1;
constexpr const char* kHistoryFile = "/history.db";

sigset_t TakeOverSignals() {
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);  // A file-size limit is then an error like a full disk.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP, kReadySignal}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

absl::StatusOr<FileLock> ClaimStateFolder(const std::string& folder) {
  RETURN_IF_ERROR(MakePrivateFolder(folder));
  ASSIGN_OR_RETURN(FileLock lock, FileLock::Open(folder + kDaemonLockFile));
  if (lock.TryLock(FileLock::Mode::kExclusive)) return lock;
  return WithHint(Error(absl::StatusCode::kFailedPrecondition,
                        "another gpuferryd (process {}) is using the state folder {}",
                        lock.OtherHolder().value_or(FileLock::Holder{}).pid, Quoted(folder)),
                  "stop it, or choose another --state-dir");
}

// Files that root made in another user's folder would keep that user's daemon from starting.
absl::Status BecomeOwnerOf(const std::string& folder) {
  struct stat about {};
  if (stat(folder.c_str(), &about) != 0)
    return AsBadInput(SystemError("cannot use " + Quoted(folder)));
  if (geteuid() != 0 || about.st_uid == 0) return absl::OkStatus();
  if (setgroups(0, nullptr) == 0 && setgid(about.st_gid) == 0 && setuid(about.st_uid) == 0)
    return absl::OkStatus();
  return SystemError("cannot become the owner of " + Quoted(folder));
}

absl::Status Rescue(const std::string& folder) {
  RETURN_IF_ERROR(BecomeOwnerOf(folder));
  ASSIGN_OR_RETURN(const FileLock lock, ClaimStateFolder(folder));
  ASSIGN_OR_RETURN(const std::string report, RescueHistory(folder + kHistoryFile));
  return WriteAll(STDOUT_FILENO, report);
}

absl::StatusOr<std::unique_ptr<Store>> OpenStore(const DaemonOptions& options) {
  const std::string path = options.state_dir + kHistoryFile;
  absl::StatusOr<std::unique_ptr<Store>> store = Store::Open(path);
  if (!options.auto_rescue || ReasonOf(store.status()) != v1::ERROR_REASON_HISTORY_DAMAGED)
    return store;
  spdlog::error("{}", MessageOf(store.status()));
  ASSIGN_OR_RETURN(const std::string report, RescueHistory(path));
  for (const std::string& line : Split(Trim(report), '\n')) spdlog::warn("{}", line);
  return Store::Open(path);
}

WorkerLauncher LaunchWorker(const DaemonOptions& options, std::vector<std::string> arguments) {
  const v1::Environment& host = options.runs.environment;
  arguments.insert(arguments.begin(), SiblingProgram("gpuferry-worker"));
  if (host.has_simulation()) arguments.push_back(host.simulation());
  return LaunchProgram(std::move(arguments));
}

WorkerLauncher LauncherFor(const DaemonOptions& options) {
  WorkerLauncher launch = LaunchWorker(options, {});
  if (!options.is_private) return launch;
  // A command is waiting, so the first worker starts now, while the daemon does.
  auto first = std::make_shared<absl::StatusOr<std::unique_ptr<WorkerProcess>>>(launch());
  return
      [first, launch] { return first->ok() && **first != nullptr ? std::move(*first) : launch(); };
}

// For a unit of Type=notify, as sd_notify(3) describes. It does nothing outside one.
void TellSystemdReady() {
  const std::optional<std::string> path = EnvironmentValue("NOTIFY_SOCKET");
  if (!path) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = path->copy(address.sun_path, sizeof address.sun_path);
  if (path->starts_with('@')) address.sun_path[0] = '\0';  // The abstract namespace.
  constexpr std::string_view kReady = "READY=1";
  const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(sender.get(), kReady.data(), kReady.size(), 0,
             reinterpret_cast<const sockaddr*>(&address),
             static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length)) < 0)
    spdlog::warn("{}", MessageOf(SystemError("cannot tell systemd that the daemon is ready")));
}

absl::Status StopWithLastClient(const std::string& folder) {
  ASSIGN_OR_RETURN(FileLock clients, FileLock::Open(folder + kClientsLockFile));
  std::thread([lock = std::move(clients)]() mutable {
    lock.Lock(FileLock::Mode::kExclusive);
    kill(getpid(), SIGTERM);
    // The lock stays held, so that no new client joins a daemon that is stopping.
    for (;;) pause();
  }).detach();
  return absl::OkStatus();
}

// Until SIGTERM or SIGINT, or until a private daemon's last client has gone. Call it before any
// other thread exists.
absl::Status Serve(const DaemonOptions& options) {
  const sigset_t signals = TakeOverSignals();
  AllowManyFiles();
  setenv("GRPC_VERBOSITY", "NONE", 0);
  spdlog::set_default_logger(spdlog::stderr_logger_mt("gpuferryd"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(options.log_level));

  ASSIGN_OR_RETURN(const FileLock state_lock, ClaimStateFolder(options.state_dir));
  WorkerLauncher launch = LauncherFor(options);
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, OpenStore(options));
  Metrics metrics(*store, HasRoomForConnection, WatchCertificateExpiry(options.security));
  EventLog log(*store);
  RunLoop runs(options.runs, std::move(launch), SystemClock(), *store, log, metrics);
  TrafficMonitor traffic(!options.no_traffic_metrics && !options.is_private,
                         LaunchWorker(options, {kSampleFlag}), runs.inventory(), *store,
                         NarrowLinks(runs.inventory().simulated(), *store,
                                     options.is_private ? nullptr : &runs.queue(), SystemClock()),
                         SystemClock());

  RpcServer server(MakeService(runs, traffic, *store, log, options.security,
                               std::bind_front(&Metrics::OnRpc, &metrics)));
  RETURN_IF_ERROR(
      server.Start(options.listen, options.security, options.runs.policy.limits.request_bytes));
  MetricsEndpoint endpoint([&] {
    const v1::Traffic none;
    return metrics.Page(runs.inventory(), runs.health(),
                        options.no_traffic_metrics ? none : traffic.Reading().value_or(none));
  });
  std::string metrics_address = "off";
  if (options.metrics_listen) {
    ASSIGN_OR_RETURN(Listener listener, Listen("--metrics-listen", *options.metrics_listen));
    metrics_address = listener.address.ToString();
    RETURN_IF_ERROR(endpoint.Start(std::move(listener.sockets)));
  }
  if (options.is_private) RETURN_IF_ERROR(StopWithLastClient(options.state_dir));
  RETURN_IF_ERROR(
      runs.Start([] { kill(getpid(), kReadySignal); }, [] { kill(getpid(), SIGTERM); }));
  // Before the first probe, which a hung driver can stretch past the unit's timeout. Clients wait.
  if (!options.is_private) TellSystemdReady();

  bool ready = false;
  for (int received = 0;
       sigwait(&signals, &received) == 0 && received != SIGTERM && received != SIGINT;) {
    if (ready || !runs.inventory().Get().ok()) continue;
    ready = true;
    traffic.Start();
    server.SetServing(true);
    if (runs.inventory().simulated())
      spdlog::warn("simulating {}: no figure comes from real hardware",
                   Printable(options.runs.environment.simulation()));
    WriteAll(STDOUT_FILENO, fmt::format("ready grpc={} metrics={}\n", server.address().ToString(),
                                        metrics_address))
        .IgnoreError();
  }
  spdlog::info("stopping");
  server.SetServing(false);

  runs.Stop();
  if (!runs.was_cut_off()) return absl::OkStatus();
  return WithHint(
      Error(absl::StatusCode::kFailedPrecondition, "no GPU has been within reach for {}",
            FormatSeconds(options.runs.cut_off_seconds)),
      "a container gets its GPUs back when it restarts");
}

}  // namespace
}  // namespace gpuferry

int main(int argc, char** argv) {
  gpuferry::GuardStandardStreams();
  const auto options = gpuferry::ReadDaemonOptions(argc, argv);
  absl::Status status = options.status();
  if (const auto& chosen = options.value_or(std::nullopt))
    status = chosen->rescue ? gpuferry::Rescue(chosen->state_dir) : gpuferry::Serve(*chosen);
  if (status.ok()) return 0;
  fputs(("error: " + gpuferry::ErrorText(status) + "\n").c_str(), stderr);
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
