#include <unistd.h>
#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "client/commands/commands.h"
#include "client/commands/interrupts.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/flags/command_line.h"

namespace gpuferry {
namespace {

constexpr const char* kBandwidthTest = "bandwidthTest";

constexpr std::string_view kExamples =
    R"(These options work before or after the command. Each can also be a key in the --config file, or a
variable such as GPUFERRY_SERVER. A token can be in GPUFERRY_TOKEN. 'gpuferry COMMAND --help' has a
command's own options, and --version prints the version.

Exit status: 0 fine, 1 a verdict failed or something is slower, 2 bad input, 3 cannot reach or not
allowed, 4 the run failed or was cancelled, 5 the GPU was busy.

Examples:
  gpuferry check                                   is this machine normal?
  gpuferry accelerate -- python serve.py           make my program's copies faster
  gpuferry diagnose -- python train.py             why is my program slow?
  gpuferry --server ssh://me@gpu1 run matmul-overlap
  gpuferry --simulate v100 run transfer            try it with no GPU)";

absl::StatusOr<std::vector<std::string>> ParseWords(const std::string& text) {
  std::vector<std::string> words = Split(text, ' ');
  std::erase(words, "");
  if (words.empty()) return BadInput("it needs a program");
  return words;
}

std::vector<Flag> GlobalFlags(Context& context) {
  connect::ConnectOptions& connect = context.connect;
  return {
      {"--server", "ADDRESS", "HOST[:PORT], ssh://[USER@]HOST or unix:PATH (127.0.0.1:7461)",
       Into(connect.server, [](const std::string& text) { return Address::Parse(text); })},
      {"--local", "", "Use a private daemon, which ends with the command", Into(connect.local)},
      {"--simulate", "MODEL[,KEY=VALUE...]", "The same with simulated GPUs: k80, v100, t4 or h100",
       Into(connect.simulate)},
      {"--data-dir", "DIR", "The folder whose files a private daemon may use",
       Into(connect.data_dir)},
      {"--format", "FORMAT", output::FormatNames() + " (table)",
       Into(context.format, output::ParseFormat)},
      {"--result-dir", "DIR", "Write the result there in every form, as the Python package does",
       Into(context.result_dir, UseResultDir)},
      {"--plot", "", "Draw charts in a pipe too; --plot=false draws none",
       Into(context.plot, ParseSwitch)},
      {"--details", "", "Show every table and finding, not only the main ones",
       Into(context.details)},
      {"--strict", "", "Exit 1 on a warning too", Into(context.strict)},
      {"--config", "FILE", "A TOML file of these options (~/.config/gpuferry/client.toml)",
       Into(context.config)},
      {"--token-file", "FILE", "Holds the daemon's token", Into(connect.token_file)},
      {"--tls-ca", "FILE", "Use TLS, and trust this authority", Into(connect.tls_ca)},
      {"--tls", "", "Use TLS, and trust the system's authorities", Into(connect.tls)},
      {"--tls-name", "NAME", "The name to expect in the daemon's certificate",
       Into(connect.tls_name)},
      {"--tls-cert", "FILE", "A client certificate", Into(connect.tls_cert)},
      {"--tls-key", "FILE", "Its key", Into(connect.tls_key)},
      {"--insecure", "", "Allow sending a token over the network without TLS",
       Into(connect.insecure)},
      {"--ssh-command", "WORDS", "The ssh program and its options (ssh)",
       Into(connect.ssh_command, ParseWords)},
      {"--remote-program", "PATH", "Where gpuferry is on an ssh host (gpuferry)",
       Into(connect.remote_program)},
      {"--connect-timeout", "TIME", "How long to wait for an answer (10s)",
       Into(connect.connect_seconds, ParseSeconds)},
      {"--reconnect-for", "TIME", "How long to keep trying after a connection is lost (1m)",
       Into(connect.reconnect_seconds, ParseSeconds)},
  };
}

std::vector<HelpGroup> HelpGroups() {
  return {
      {"Check a machine", {"check", "top", "health", "history", "devices"}},
      {"Speed up your program", {"diagnose", "accelerate", "advise"}},
      {"Try ways to move data", {"recipes", "run", "code"}},
      {"Work with results", {"runs", "compare", "report", "export", "import", "compat"}},
      {"Reach other hosts", {"setup", "fleet", "credentials", "bridge"}},
      {"Connection options",
       {"--server", "--local", "--simulate", "--data-dir", "--token-file", "--tls-ca", "--tls",
        "--tls-name", "--tls-cert", "--tls-key", "--insecure", "--ssh-command", "--remote-program",
        "--connect-timeout", "--reconnect-for"}},
      {"Other options",
       {"--format", "--details", "--plot", "--strict", "--result-dir", "--config"}},
  };
}

std::string DefaultConfig() {
  const std::string path = EnvironmentValue("XDG_CONFIG_HOME")
                               .value_or(EnvironmentValue("HOME").value_or("") + "/.config") +
                           "/gpuferry/client.toml";
  return access(path.c_str(), F_OK) == 0 ? path : "";
}

absl::Status ApplySettings(const std::vector<Flag>& flags, std::vector<std::string> given,
                           Context& context) {
  // Flags override the environment, which overrides the config file. Once one of them has chosen a
  // daemon in any way, --server and --local from the weaker ones are ignored.
  const auto lock_in_daemon_choice = [&] {
    const std::vector<std::string> ways = {"--server", "--local", "--simulate"};
    if (std::ranges::find_first_of(given, ways) != given.end())
      given.insert(given.end(), {"--server", "--local"});
  };
  lock_in_daemon_choice();
  RETURN_IF_ERROR(ApplyEnvironment(flags, "GPUFERRY_", given));
  lock_in_daemon_choice();
  if (context.config.empty()) context.config = DefaultConfig();
  if (!context.config.empty()) RETURN_IF_ERROR(ApplyTomlFile(flags, context.config, given));

  connect::ConnectOptions& connect = context.connect;
  if (connect.server && connect.local) return BadInput("give either --server or --local, not both");
  if (connect.server && connect.server->kind != Address::Kind::kSsh && !connect.simulate.empty()) {
    return WithHint(BadInput("--simulate is for a private daemon, and --server names another"),
                    "start that one with gpuferryd --simulate");
  }
  connect.local = connect.local || (!connect.server && !connect.simulate.empty());
  return absl::OkStatus();
}

// bandwidthTest's arguments would fail a strict parser, so they are taken out and returned. Our own
// options among them stay in `arguments`.
std::vector<std::string> TakeBandwidthTestArguments(std::vector<std::string>& arguments,
                                                    const std::vector<Flag>& flags) {
  if (std::filesystem::path(arguments[0]).filename() == kBandwidthTest)
    arguments.insert(arguments.begin() + 1, {"compat", kBandwidthTest});
  const std::vector<std::string> command = {"compat", kBandwidthTest};
  const auto [found, start] = std::ranges::search(arguments, command);
  // The original has no other exit status.
  if (found != start) LimitExitStatus(1);
  const std::vector<std::string> rest(start, arguments.end());
  arguments.erase(start, arguments.end());
  std::vector<std::string> words;
  for (size_t i = 0; i < rest.size(); ++i) {
    const auto flag = std::ranges::find(flags, rest[i].substr(0, rest[i].find('=')), &Flag::name);
    (flag == flags.end() ? words : arguments).push_back(rest[i]);
    if (flag != flags.end() && !flag->value.empty() && rest[i] == flag->name && i + 1 < rest.size())
      arguments.push_back(rest[++i]);
  }
  return words;
}

bool RunsProgram(std::string_view command) {
  return command == kAccelerateCommand || command == kDiagnoseCommand;
}

// None of the words of the user's program are ours to parse.
std::vector<std::string> TakeProgram(std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end() || std::none_of(arguments.begin(), dashes, RunsProgram)) return {};
  std::vector<std::string> program(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return program;
}

absl::StatusOr<int> Dispatch(std::vector<std::string> arguments) {
  Context context{.program = TakeProgram(arguments),
                  .out = output::Terminal::Of(STDOUT_FILENO),
                  .err = output::Terminal::Of(STDERR_FILENO)};
  if (context.program.empty()) PrepareProcess();
  Command root{
      .name = "gpuferry",
      .summary = "Measures how fast data moves between host and GPU, and says what to do about it.",
      .examples = std::string(kExamples),
      .flags = GlobalFlags(context),
      .groups = HelpGroups()};
  for (const auto commands : {MeasuringCommands, AccelerateCommands, DiagnoseCommands, TopCommands,
                              HealthCommands, HistoryCommands, FleetCommands, CompareCommands,
                              ReportCommands, ImportCommands, ExportCommands, MachineCommands}) {
    std::ranges::move(commands(context), std::back_inserter(root.subcommands));
  }
  const std::vector<std::string> loose_words = TakeBandwidthTestArguments(arguments, root.flags);
  root.subcommands.push_back(
      {.name = "compat",
       .summary = "Take another program's flags, and print its output format.",
       .subcommands = {{.name = kBandwidthTest,
                        .summary = "Take NVIDIA bandwidthTest's flags, and print its layout.",
                        .action = [&] { return RunBandwidthTest(context, loose_words); }}}});

  std::vector<const char*> argv;
  std::ranges::transform(arguments, std::back_inserter(argv), &std::string::c_str);
  ASSIGN_OR_RETURN(const Invocation invocation,
                   ParseCommandLine(root, static_cast<int>(argv.size()), argv.data()));
  if (invocation.command == nullptr) return kExitFine;
  if (!context.program.empty() && !RunsProgram(invocation.command->name))
    return BadInput("unexpected argument {}", Quoted(context.program[0]));
  // There, the signals are the program's.
  if (invocation.command->name != kAccelerateCommand) CleanUpOnSignals();
  RETURN_IF_ERROR(ApplySettings(root.flags, invocation.given, context));
  return invocation.command->action();
}

}  // namespace

void PrepareProcess() {
  signal(SIGPIPE, SIG_IGN);
  setenv("GRPC_VERBOSITY", "NONE", 0);
  // The system's resolver knows /etc/hosts, mDNS and VPNs, which gRPC's own may not.
  setenv("GRPC_DNS_RESOLVER", "native", 0);
  AllowManyFiles();
#ifdef M_ARENA_MAX
  // glibc would reserve 64 MiB of address space for each of up to eight threads a CPU.
  mallopt(M_ARENA_MAX, 8);
#endif
}

int RunClient(std::vector<std::string> arguments) {
  const absl::StatusOr<int> outcome = Dispatch(std::move(arguments));
  if (outcome.ok()) return *outcome;
  PrintError(outcome.status());
  return WithinExitLimit(ExitStatusOf(outcome.status()));
}

}  // namespace gpuferry
