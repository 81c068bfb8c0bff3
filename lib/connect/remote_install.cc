#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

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

// Each release gets a folder of its own, so that the links change in one step, and a private daemon
// that is still running keeps its worker. The one before the last is removed, under a lock, since
// hosts may share a home. It is sent as one line, which even csh passes on.
constexpr const char* kScript = R"sh(
refuse() { echo "$1" >&2; exit 90; };
[ "$(uname -sm)" = "Linux x86_64" ] || refuse "that host runs $(uname -sm), and the tarball is for Linux x86_64";
top=$HOME/.local/lib/gpuferry; bin=$HOME/.local/bin;
mkdir -p "$top" "$bin" && touch "$top/lock" || refuse "cannot write under $HOME/.local";
exec 9>>"$top/lock"; flock 9 || refuse "cannot lock $top/lock";
new=$(mktemp -d "$top/release.XXXXXX") || refuse "cannot write under $HOME/.local";
trap "rm -rf \"\$new\"" EXIT; trap "exit 1" HUP INT PIPE TERM;
tar -xzf - -C "$new" --strip-components=1 --no-same-owner || refuse "tar could not unpack it";
for each in gpuferry gpuferryd gpuferry-worker; do [ -x "$new/bin/$each" ] || refuse "it holds no bin/$each, so it is not a release tarball"; done;
"$new/bin/gpuferryd" --version >/dev/null && "$new/bin/gpuferry" --version >/dev/null || refuse "its programs do not run there";
old=$(readlink "$top/current");
ln -sfn "$new" "$top/next" && mv -T "$top/next" "$top/current" || refuse "cannot replace $top/current";
trap - EXIT;
for each in "$top"/release.*; do [ "$each" -ef "$new" ] || [ "$each" -ef "$old" ] || rm -rf "$each"; done;
for each in gpuferry gpuferryd; do
[ -e "$bin/$each" ] || [ -L "$bin/$each" ] || ln -s "$top/current/bin/$each" "$bin/$each" || refuse "cannot link into $bin";
[ "$bin/$each" -ef "$new/bin/$each" ] || echo "warning: $bin/$each is not from gpuferry setup, and was left as it is" >&2;
done;
[ "$(PATH="$PATH:$bin"; command -v gpuferry)" -ef "$new/bin/gpuferry" ] || exit 91
)sh";

absl::StatusOr<Fd> OpenTarball(const std::string& path) {
  ASSIGN_OR_RETURN(Fd file, OpenFile(path, O_RDONLY));
  constexpr std::array<unsigned char, 2> kGzipMagic = {0x1f, 0x8b};
  std::array<unsigned char, 2> start{};
  if (ReadExactly(file.get(), 0, start.data(), start.size()).ok() && start == kGzipMagic)
    return file;
  return WithHint(BadInput("{} is not a .tar.gz file", Quoted(path)),
                  "scripts/release.sh makes the tarball");
}

}  // namespace

absl::StatusOr<std::string> InstallOverSsh(const ConnectOptions& options,
                                           const std::string& tarball) {
  const absl::StatusOr<Fd> file = OpenTarball(tarball);
  if (!file.ok()) return AsBadInput(file.status());
  const Address host = options.server.value_or(Address());
  const std::string script = absl::StrReplaceAll(kScript, {{"\n", " "}});
  // What the remote shell's start-up files print must stay out of our standard output.
  absl::StatusOr<Process> ssh = Process::Start(
      {.arguments = SshRunning(host, options, "sh -c " + ShellWord(script)),
       .descriptors = {{STDIN_FILENO, file->get()}, {STDOUT_FILENO, STDERR_FILENO}}});
  if (!ssh.ok()) return absl::UnavailableError(ssh.status().message());
  std::optional<int> exit;
  while (!exit) exit = ssh->Wait(1);
  if (*exit == 0) return ConnectOptions().remote_program;
  if (WIFEXITED(*exit) && WEXITSTATUS(*exit) == kShadowed) return kInstalledProgram;
  if (WIFEXITED(*exit) && WEXITSTATUS(*exit) == kRefused) {
    return Error(absl::StatusCode::kFailedPrecondition, "{} was not installed on {}, as said above",
                 Quoted(tarball), host.ToString());
  }
  return WithHint(Error(absl::StatusCode::kUnavailable, "cannot reach {}: ssh {}", host.ToString(),
                        DescribeExit(*exit)),
                  "see whether plain ssh to that host works");
}

}  // namespace gpuferry::connect
