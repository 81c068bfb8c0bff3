// gpuferry-kubernetes: the chart's second container. It is a process of its own, so that the API
// server cannot hold up a check, and so that the daemon never sees the cluster's token.
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <csignal>

#include "client/kubernetes/agent.h"
#include "client/kubernetes/clean_up.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/connect/connection.h"
#include "lib/flags/command_line.h"
#include "lib/model/errors.h"
#include "lib/model/health_summary.h"

namespace gpuferry {
namespace {

struct AgentOptions {
  connect::ConnectOptions daemon{.connect_seconds = 5, .reconnect_seconds = 0};
  NodeCordon::Options node;
  std::string account_dir = "/var/run/secrets/kubernetes.io/serviceaccount";
  double poll_seconds = 10;
  bool clean_up = false;
};

absl::StatusOr<uint64_t> ParsePercent(const std::string& text) {
  ASSIGN_OR_RETURN(const uint64_t percent, ParseCount(text));
  if (percent < 1 || percent > 99) return BadInput("{} is not from 1 to 99", percent);
  return percent;
}

absl::StatusOr<double> ParseInterval(const std::string& text) {
  ASSIGN_OR_RETURN(const double seconds, ParseSeconds(text));
  if (seconds < 0.01 || seconds > 3600) return BadInput("it must be from 10ms to 1h");
  return seconds;
}

std::vector<Flag> AgentFlags(AgentOptions& options) {
  return {
      {"--node", "NAME", "The Node that this runs on", Into(options.node.node)},
      {"--name", "NAME", "The DaemonSet and the Lease, in this pod's namespace",
       Into(options.node.name), true},
      {"--max-tainted-percent", "N", "Cordon an unfit node, up to this share of the DaemonSet's",
       Into(options.node.max_percent, ParsePercent)},
      {"--interval", "TIME", "How often to ask the daemon (10s)",
       Into(options.poll_seconds, ParseInterval)},
      {"--service-account-dir", "DIR", "Holds token, ca.crt and namespace (where a pod has them)",
       Into(options.account_dir)},
      {"--server", "ADDRESS", "The daemon",
       Into(options.daemon.server, [](const std::string& text) { return Address::Parse(text); })},
      {"--tls-ca", "FILE", "The authority of the daemon's certificate",
       Into(options.daemon.tls_ca)},
      {"--token-file", "FILE", "Holds the daemon's read-only token",
       Into(options.daemon.token_file)},
      {"--clean-up", "", "Remove what the agents set from every Node, and exit",
       Into(options.clean_up)},
  };
}

absl::StatusOr<Address> ApiServerAddress() {
  const std::optional<std::string> host = EnvironmentValue("KUBERNETES_SERVICE_HOST");
  const std::optional<std::string> port = EnvironmentValue("KUBERNETES_SERVICE_PORT");
  if (!host || !port) {
    return WithHint(BadInput("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set"),
                    "run this in a pod, as the Helm chart does");
  }
  return Address::Parse(Address{.host = *host}.ToString() + ":" + *port);
}

v1::Health AskDaemon(const connect::ConnectOptions& options) {
  const auto daemon = connect::Connection::Open(options, connect::ConnectPurpose::kDescribe);
  const absl::StatusOr<v1::Health> health = daemon.ok() ? (*daemon)->GetHealth() : daemon.status();
  return health.value_or(UnknownHealth(MessageOf(health.status())));
}

absl::Status RunAgent(const ApiClient& api, AgentOptions& options) {
  if (options.node.node.empty() || !options.daemon.server)
    return BadInput("--node and --server are required");
  ASSIGN_OR_RETURN(const std::string name_space, ReadFile(options.account_dir + "/namespace"));
  options.node.name_space = Trim(name_space);
  sigset_t stop;
  sigemptyset(&stop);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&stop, number);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  setenv("GRPC_VERBOSITY", "NONE", 0);
  spdlog::set_default_logger(spdlog::stderr_logger_st("gpuferry-kubernetes"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");

  NodeAgent agent(api, options.node);
  const timespec pause = absl::ToTimespec(absl::Seconds(options.poll_seconds));
  do {
    agent.Step(AskDaemon(options.daemon));
  } while (sigtimedwait(&stop, nullptr, &pause) < 0);
  // A condition that nobody renews must not go on saying that the node is fit.
  agent.Step(UnknownHealth("gpuferry has stopped"));
  return absl::OkStatus();
}

absl::StatusOr<int> Run(AgentOptions& options) {
  ASSIGN_OR_RETURN(const Address server, ApiServerAddress());
  const ApiClient api(server.host, server.port.value_or(0), options.account_dir);
  signal(SIGPIPE, SIG_IGN);
  RETURN_IF_ERROR(options.clean_up ? CleanUpNodes(api, options.node.name) : RunAgent(api, options));
  return 0;
}

absl::Status Main(int argc, const char* const* argv) {
  AgentOptions options;
  const Command command{
      .name = "gpuferry-kubernetes",
      .summary = "Publishes gpuferryd's health as a Node's condition, its events and its cordon.",
      .flags = AgentFlags(options),
      .action = [&] { return Run(options); }};
  ASSIGN_OR_RETURN(const Invocation invocation, ParseCommandLine(command, argc, argv));
  return invocation.command == nullptr ? absl::OkStatus() : invocation.command->action().status();
}

}  // namespace
}  // namespace gpuferry

int main(int argc, char** argv) {
  gpuferry::GuardStandardStreams();
  const absl::Status status = gpuferry::Main(argc, argv);
  if (status.ok()) return 0;
  fputs(("error: " + gpuferry::ErrorText(status) + "\n").c_str(), stderr);
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
