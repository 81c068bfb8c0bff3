#include "client/programs/supervise.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>

#include "lib/base/files.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

namespace gpuferry {
namespace {

// Returns only if it fails, with the exit status for that.
int Execute(std::vector<std::string> words) {
  execvp(words[0].c_str(), NullTerminated(words).data());
  const int status = errno == ENOENT ? 127 : 126;
  const absl::Status failure = SystemError("cannot start " + Quoted(words[0]));
  fputs(fmt::format("error: {}\n", MessageOf(failure)).c_str(), stderr);
  return status;
}

// Takes the signal's default action, and returns if that is to stop and it was continued.
void Suffer(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  signal(number, SIG_DFL);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

// A pipe that the program closes has to close.
void CloseAllBut(int kept_fd) {
  std::error_code error;
  std::vector<int> open;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int fd : open) {
    if (fd != STDERR_FILENO && fd != kept_fd) close(fd);
  }
}

// The terminal signals its whole foreground group, but tells only the session's leader of a
// hang-up.
bool TerminalSentItTo(pid_t program, const siginfo_t& signal) {
  constexpr std::array kOfTerminal = {SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
  const bool to_group = std::ranges::count(kOfTerminal, signal.si_signo) > 0 ||
                        (signal.si_signo == SIGHUP && getsid(0) != getpid());
  return signal.si_code == SI_KERNEL && to_group && getpgid(program) == getpgrp();
}

void PassOn(const siginfo_t& signal, pid_t program) {
  if (signal.si_pid == program || TerminalSentItTo(program, signal)) return;
  if (signal.si_code == SI_QUEUE) {
    sigqueue(program, signal.si_signo, signal.si_value);
  } else {
    kill(program, signal.si_signo);
  }
}

bool IsPending(int number) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

int AwaitEnd(pid_t program, const sigset_t& all) {
  bool stop_asked = false;
  int stopped_by = 0;
  while (true) {
    siginfo_t signal{};
    const int number = sigwaitinfo(&all, &signal);
    if (number < 0) continue;
    if (number != SIGCHLD) PassOn(signal, program);
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) stop_asked = true;
    if (number == SIGCONT) stop_asked = false;
    // Any child, since a container's first process inherits the orphans.
    int status = 0;
    while (const pid_t pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) {
      if (pid != program) continue;
      if (WIFEXITED(status) || WIFSIGNALED(status)) return status;
      stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    }
    // So that the shell sees its job stop. Whoever stops only the program continues only that.
    if (stop_asked && stopped_by != 0 && !IsPending(SIGCONT)) {
      stop_asked = false;
      Suffer(stopped_by);
    }
  }
}

}  // namespace

void Become(const std::vector<std::string>& command) { _exit(Execute(command)); }

absl::StatusOr<ProgramEnd> Supervise(const std::vector<std::string>& command, int kept_fd) {
  // The child's end closes as the program starts, and gets a byte if it does not.
  ASSIGN_OR_RETURN(auto failure, SocketPair());
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  // If it were ignored, there would be no status to wait for.
  const auto on_child = signal(SIGCHLD, SIG_DFL);
  const pid_t self = getpid();
  const pid_t program = fork();
  if (program < 0) return SystemError("cannot start " + Quoted(command[0]));
  if (program == 0) {
    // The one signal that cannot be passed on.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != self) raise(SIGKILL);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, &before, nullptr);
    const int status = Execute(command);
    send(failure.second.get(), "!", 1, 0);
    _exit(status);
  }
  failure.second = Fd();
  char byte = 0;
  const bool started = read(failure.first.get(), &byte, 1) == 0;
  failure.first = Fd();
  CloseAllBut(kept_fd);
  return ProgramEnd{started, AwaitEnd(program, all)};
}

void EndLike(int wait_status) {
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  // A core file of ours would replace the program's.
  prctl(PR_SET_DUMPABLE, 0);
  Suffer(WTERMSIG(wait_status));
  // A container's first process survives its own signals.
  _exit(128 + WTERMSIG(wait_status));
}

}  // namespace gpuferry
