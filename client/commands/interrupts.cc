#include "client/commands/interrupts.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <thread>

#include "client/commands/context.h"
#include "lib/base/temporary.h"

namespace gpuferry {
namespace {

std::atomic<bool> catching = false;
std::atomic<bool> interrupted = false;
std::atomic<int> highest_status = 255;
// A handler may not remove a folder, so it passes its signal to a thread.
std::atomic<int> to_cleaner = -1;

void OnSignal(int number) {
  if (catching && number != SIGHUP && !interrupted.exchange(true)) return;
  const auto byte = static_cast<char>(number);
  if (write(to_cleaner, &byte, 1) != 1) _exit(WithinExitLimit(kExitRunFailed));
}

void EndOnSignal(int from_handler) {
  char number = 0;
  while (read(from_handler, &number, 1) != 1) {
  }
  if (catching && number != SIGHUP) ExitNow(kExitRunFailed);
  RemoveTemporaries();
  signal(number, SIG_DFL);
  raise(number);
}

}  // namespace

void CleanUpOnSignals() {
  absl::StatusOr<std::pair<Fd, Fd>> ends = SocketPair();
  if (!ends.ok()) return;
  try {
    std::thread(EndOnSignal, ends->first.Release()).detach();
  } catch (const std::system_error&) {
    return;
  }
  to_cleaner = ends->second.Release();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    // As under nohup.
    if (signal(number, OnSignal) == SIG_IGN) signal(number, SIG_IGN);
  }
}

void CatchInterrupts() {
  catching = true;
  for (const int number : {SIGINT, SIGTERM}) signal(number, OnSignal);
}

bool Interrupted() { return interrupted; }

void LimitExitStatus(int highest) { highest_status = highest; }

int WithinExitLimit(int status) { return std::min<int>(status, highest_status); }

void ExitNow(int status) {
  RemoveTemporaries();
  _exit(WithinExitLimit(status));
}

}  // namespace gpuferry
