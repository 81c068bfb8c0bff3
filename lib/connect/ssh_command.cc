#include "lib/connect/ssh_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "lib/base/files.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

namespace gpuferry::connect {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kOptionsFile =
#include "ssh_options.txt.inc"
    ;

// ssh reads its options in order, so it reaches -V only if it knows all before it.
bool Accepts(Words command, const Words& options) {
  constexpr double kSeconds = 10;
  command.insert(command.end(), options.begin(), options.end());
  command.emplace_back("-V");
  const absl::StatusOr<Fd> nothing = OpenFile("/dev/null", O_RDWR);
  if (!nothing.ok()) return false;
  absl::StatusOr<Process> ssh = Process::Start({.arguments = std::move(command),
                                                .descriptors = {{STDIN_FILENO, nothing->get()},
                                                                {STDOUT_FILENO, nothing->get()},
                                                                {STDERR_FILENO, nothing->get()}}});
  return ssh.ok() && ssh->Wait(kSeconds) == 0;
}

// The options of ssh_options.txt that this ssh accepts. Passing -oIgnoreUnknown instead would
// replace the list in the user's own config.
Words OverridesFor(const Words& command) {
  static std::mutex mutex;
  static std::map<Words, Words> known;
  const std::lock_guard guard(mutex);
  Words& overrides = known[command];
  if (!overrides.empty()) return overrides;
  for (const std::string& line : Split(kOptionsFile, '\n')) {
    const Words options = Split(line, ' ');
    if (line.starts_with('-') && (overrides.empty() || Accepts(command, options)))
      overrides.insert(overrides.end(), options.begin(), options.end());
  }
  return overrides;
}

bool HasAny(const std::string& line, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return line.find(phrase) != std::string::npos; });
}

bool IsProgress(const std::string& line) {
  return line.empty() || HasAny(line, {"Authenticated to", "Transferred: sent", "Bytes per second",
                                       "Permanently added"});
}

// Before the server's version line, so that no login was tried.
bool IsEarlyHangUp(const std::string& line) {
  return HasAny(line, {"_exchange_identification", "banner exchange"}) &&
         HasAny(line, {"Connection closed", "Connection reset", "Broken pipe"});
}

// When a jump host's ssh fails in one of these ways, the outer ssh adds that it was hung up on.
bool IsRefusal(const std::string& line) {
  return HasAny(line, {"open failed", "forwarding failed", "forwarding request failed",
                       "connect to host", "Could not resolve", "Permission denied",
                       "verification failed", "Received disconnect", "Unable to negotiate"});
}

}  // namespace

std::string ShellWord(std::string_view text) {
  std::string word = text.starts_with("~/") ? "~/'" : "'";
  for (const char c : text.substr(text.starts_with("~/") ? 2 : 0))
    word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::vector<std::string> SshRunning(const Address& address, const ConnectOptions& options,
                                    const std::string& command) {
  Words arguments = options.ssh_command;
  std::ranges::move(OverridesFor(options.ssh_command), std::back_inserter(arguments));
  // Newer releases say only at this level that a server hung up before its version line.
  if (!options.ssh_interactive)
    arguments.insert(arguments.end(), {"-oBatchMode=yes", "-oLogLevel=VERBOSE"});
  if (address.port) arguments.push_back(fmt::format("-p{}", *address.port));
  arguments.insert(arguments.end(), {"--", address.host, command});
  return arguments;
}

std::vector<std::string> SshCommand(const Address& address, const ConnectOptions& options) {
  // `gpuferry setup` links into ~/.local/bin, which few PATHs have without a login shell.
  std::string command = options.remote_program == ConnectOptions().remote_program
                            ? R"(sh -c 'PATH="$PATH:$HOME/.local/bin"; exec "$@"' sh gpuferry)"
                            : ShellWord(options.remote_program);
  command += " bridge";
  if (!options.simulate.empty()) command += " --simulate " + ShellWord(options.simulate);
  return SshRunning(address, options, command);
}

SshComplaint ReadComplaint(const std::string& errors) {
  constexpr size_t kLongestCause = 500;
  Words lines = Split(errors, '\n');
  std::erase_if(lines, IsProgress);
  if (lines.empty()) return {};
  const bool hung_up = std::ranges::any_of(lines, IsEarlyHangUp);
  const auto refusal = hung_up ? std::ranges::find_if(lines, IsRefusal) : lines.end();
  const std::string& cause = refusal == lines.end() ? lines.back() : *refusal;
  return {.cause = Printable(cause.substr(0, kLongestCause)),
          .dropped = hung_up && refusal == lines.end()};
}

}  // namespace gpuferry::connect
