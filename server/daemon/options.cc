#include "server/daemon/options.h"

#include <absl/strings/ascii.h>

#include <filesystem>

#include "lib/base/state_folder.h"
#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/flags/command_line.h"
#include "lib/model/checks.h"
#include "lib/model/labels.h"
#include "lib/model/run.h"
#include "server/gpu/simulator/config.h"

namespace gpuferry {
namespace {

constexpr std::string_view kExamples =
    R"(Each option can also be a key in the --config file, or a variable such as GPUFERRYD_STATE_DIR.

Examples:
  gpuferryd --schedule 1h                 serve this host's GPUs on loopback, and check them hourly
  gpuferryd --simulate v100,gpus=2        the same API with no GPU
  gpuferryd --listen 0.0.0.0:7461 --tls-cert server.pem --tls-key server.key --token-file token)";

template <typename Parser>
auto AboveZero(Parser parse) {
  return [parse](std::string_view text) -> decltype(parse(text)) {
    ASSIGN_OR_RETURN(const auto value, parse(text));
    if (value <= 0) return BadInput("it must be above 0");
    return value;
  };
}

absl::StatusOr<std::optional<Address>> ParseMetricsAddress(const std::string& text) {
  if (absl::AsciiStrToLower(text) == "off") return std::nullopt;
  ASSIGN_OR_RETURN(Address address, Address::Parse(text, kDefaultMetricsPort));
  if (address.kind == Address::Kind::kTcp) return address;
  return BadInput("{} is not a host and a port", Quoted(text));
}

absl::StatusOr<std::string> ParseLogLevel(const std::string& text) {
  std::string level = absl::AsciiStrToLower(text);
  if (level == "info" || level == "warning" || level == "error") return level;
  return BadInput("{} is not one of info, warning or error", Quoted(text));
}

absl::StatusOr<std::string> ParseFolder(std::string_view text) {
  std::error_code error;
  if (!std::filesystem::is_directory(text, error))
    return BadInput("{} is not a folder", Quoted(text));
  return std::filesystem::absolute(text, error).string();
}

std::vector<Flag> HostFlags(DaemonOptions& options) {
  RunLoop::Options& runs = options.runs;
  const auto floor = [&](void (v1::CheckSpec::*set)(double)) -> Setter {
    return [&, set](const std::string& text) -> absl::Status {
      ASSIGN_OR_RETURN(const double rate, ParseRate(text));
      (runs.policy.floors.*set)(rate);
      return absl::OkStatus();
    };
  };
  return {
      {"--listen", "ADDRESS",
       "Where to serve gRPC: HOST:PORT, [IPV6]:PORT or unix:PATH (127.0.0.1:7461)",
       Into(options.listen, [](std::string_view text) { return Address::Parse(text); })},
      {"--metrics-listen", "ADDRESS", "Where to serve /metrics, or off (127.0.0.1:7462)",
       Into(options.metrics_listen, ParseMetricsAddress)},
      {"--no-traffic-metrics", "", "Sample the links' traffic only while 'gpuferry top' watches",
       Into(options.no_traffic_metrics)},
      {"--state-dir", "DIR", "Where to keep the history (~/.local/state/gpuferry/daemon)",
       Into(options.state_dir)},
      {"--rescue", "", "Save what can be read of a damaged history, and exit",
       Into(options.rescue)},
      {"--auto-rescue", "", "Do that at the start if it is needed, and go on",
       Into(options.auto_rescue)},
      {"--data-dir", "DIR", "The only folder whose files a run may read or create",
       Into(runs.policy.data_dir, ParseFolder)},
      {"--simulate", "MODEL[,KEY=VALUE...]", "Simulate k80, v100, t4 or h100 instead of using GPUs",
       [&](const std::string& text) {
         runs.environment.set_simulation(CleanUtf8(text));
         return SimConfig::Parse(text).status();
       }},
      {"--schedule", "INTERVAL[:WHAT]",
       "Run a check, or a recipe, experiment or spec file, this often; repeatable",
       [&](const std::string& text) -> absl::Status {
         ASSIGN_OR_RETURN(runs.schedules.emplace_back(), Schedule::Parse(text));
         return absl::OkStatus();
       },
       false, true},
      {"--host-name", "NAME", "The name to record for this host",
       [&](const std::string& text) {
         runs.environment.set_host(CleanUtf8(text));
         return absl::OkStatus();
       }},
      {"--label", "KEY=VALUE", "A note on this host, such as zone=eu-1a; repeatable",
       [&](const std::string& text) { return AddLabel(text, *runs.environment.mutable_labels()); },
       false, true},
      {"--min-h2d", "RATE", "Fail a check below this pinned bandwidth to the GPU, such as 20GB/s",
       floor(&v1::CheckSpec::set_min_h2d_bytes_per_second)},
      {"--min-d2h", "RATE", "The same from the GPU",
       floor(&v1::CheckSpec::set_min_d2h_bytes_per_second)},
      {"--expect-gpus", "N", "Fail a check if the host has fewer GPUs",
       [&](const std::string& text) -> absl::Status {
         ASSIGN_OR_RETURN(const uint64_t gpus, ParseCount(text));
         if (gpus < 1 || gpus > kMostExpectedGpus)
           return BadInput("{} is not from 1 to {}", gpus, kMostExpectedGpus);
         runs.policy.floors.set_expect_gpus(static_cast<uint32_t>(gpus));
         return absl::OkStatus();
       }},
      {"--stale-after", "TIME", "Health is unknown once a GPU's last check is this old (1d)",
       Into(runs.stale_seconds, AboveZero(ParseSeconds))},
      {"--exit-without-gpus", "TIME",
       "Exit with 1 once cut off from every GPU for this long, so that a container restarts",
       Into(runs.cut_off_seconds, ParseSeconds)},
      {"--log-level", "LEVEL", "info, warning or error (info)",
       Into(options.log_level, ParseLogLevel)},
      {"--private", "", "Stop with the last 'gpuferry --local' command, which passes this itself",
       Into(options.is_private)},
  };
}

std::vector<Flag> SecurityFlags(Security& security) {
  return {
      {"--tls-cert", "FILE", "The daemon's certificate; a renewed one is picked up",
       Into(security.certificate)},
      {"--tls-key", "FILE", "Its key", Into(security.key)},
      {"--tls-client-ca", "FILE", "Give full access to clients whose certificate this signed",
       Into(security.client_ca)},
      {"--token-file", "FILE", "Holds the token that gives full access", Into(security.token_file)},
      {"--read-only-token-file", "FILE", "Holds a token that can only list and watch",
       Into(security.read_only_token_file)},
      {"--insecure", "", "Allow listening beyond loopback without TLS and authentication",
       Into(security.insecure)},
  };
}

std::vector<Flag> LimitFlags(RunLoop::Options& runs) {
  Limits& limits = runs.policy.limits;
  return {
      {"--max-host-memory", "SIZE", "Host memory for a run (half of the host's or the cgroup's)",
       Into(limits.host_bytes, AboveZero(ParseBytes))},
      {"--max-pinned-memory", "SIZE", "Pinned memory for a run (as --max-host-memory)",
       Into(limits.pinned_bytes, AboveZero(ParseBytes))},
      {"--max-device-memory", "SIZE", "GPU memory for a run (all of it)",
       Into(limits.device_bytes, AboveZero(ParseBytes))},
      {"--max-cases", "N", "Measurements in a run (10000)",
       Into(limits.cases, AboveZero(ParseCount))},
      {"--max-run-time", "TIME", "The longest timeout that a run may ask for (1h)",
       Into(limits.run_seconds, AboveZero(ParseSeconds))},
      {"--max-queue", "N", "Runs that may wait (64)",
       Into(limits.queued_runs, AboveZero(ParseCount))},
      {"--max-request-size", "SIZE", "The largest request (1MiB)",
       Into(limits.request_bytes, AboveZero(ParseBytes))},
      {"--keep-runs", "N", "Runs to keep in the history (100000)",
       Into(runs.retention.runs, AboveZero(ParseCount))},
      {"--keep-for", "TIME", "How long to keep a run; baselines stay (365d)",
       Into(runs.retention.seconds, AboveZero(ParseSeconds))},
      {"--keep-warm", "TIME", "How long the worker keeps its GPU context after a run (10s)",
       Into(runs.warm_seconds, ParseSeconds)},
      {"--hang-timeout", "TIME", "Replace a worker that shows no progress for this long (2m)",
       Into(runs.hang_seconds, AboveZero(ParseSeconds))},
      {"--probe-interval", "TIME", "How often an idle daemon reads link state from NVML (1m)",
       Into(runs.probe_seconds, AboveZero(ParseSeconds))},
  };
}

absl::Status FillDefaults(DaemonOptions& options) {
  if (options.state_dir.empty()) {
    ASSIGN_OR_RETURN(const StateFolder state, MakeStateFolder("daemon"));
    if (!state.notice.empty()) fputs((state.notice + "\n").c_str(), stderr);
    options.state_dir = state.path;
  }
  RunLoop::Options& runs = options.runs;
  runs.policy.host = ReadHostFacts();
  if (runs.environment.host().empty()) runs.environment.set_host(runs.policy.host.name);
  if (runs.environment.has_simulation() &&
      !SimulationValue(runs.environment.simulation(), "seed")) {
    const std::string history = std::filesystem::absolute(options.state_dir).lexically_normal();
    runs.environment.set_simulated_machine(
        fmt::format("{:016x}", std::hash<std::string>()(runs.environment.host() + history)));
  }
  if (runs.policy.host.kernel) runs.environment.set_kernel(*runs.policy.host.kernel);
  runs.environment.set_memory_bytes(runs.policy.host.memory_bytes);
  runs.environment.set_gpuferry_version(Version());
  runs.scratch_dir = options.state_dir;
  runs.resume_queued = !options.is_private;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<DaemonOptions>> ReadDaemonOptions(int argc, const char* const* argv) {
  DaemonOptions options;
  std::string config;
  Command command{.name = "gpuferryd",
                  .summary =
                      "Measures this host's GPUs on request, and serves the results over gRPC and "
                      "to Prometheus.",
                  .examples = std::string(kExamples),
                  .flags = {{"--config", "FILE", "A TOML file of options", Into(config)}},
                  .action = [] { return 0; }};
  for (const std::vector<Flag>& flags :
       {HostFlags(options), SecurityFlags(options.security), LimitFlags(options.runs)}) {
    command.flags.insert(command.flags.end(), flags.begin(), flags.end());
  }
  ASSIGN_OR_RETURN(Invocation invocation, ParseCommandLine(command, argc, argv));
  if (invocation.command == nullptr) return std::nullopt;
  RETURN_IF_ERROR(ApplyEnvironment(command.flags, "GPUFERRYD_", invocation.given));
  if (!config.empty()) RETURN_IF_ERROR(ApplyTomlFile(command.flags, config, invocation.given));
  // A private daemon is reached through a socket that only its user can open.
  if (options.is_private) {
    options.security = {};
    options.runs.schedules.clear();
  }
  if (!options.rescue) RETURN_IF_ERROR(CheckSecurity(options.security, options.listen));
  RETURN_IF_ERROR(FillDefaults(options));
  return options;
}

}  // namespace gpuferry
