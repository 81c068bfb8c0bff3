#include "server/daemon/rpc/acceptor.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "lib/base/clock.h"

namespace gpuferry {
namespace {

constexpr int kRecheckMilliseconds = 100;
constexpr double kRetrySeconds = 0.05;
constexpr double kLogIntervalSeconds = 60;

// A new descriptor gets the lowest free number, so that number says how many are in use.
bool LeavesRoom(const Fd& newest) {
  constexpr rlim_t kKeptFree = 64;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return newest.valid() && static_cast<rlim_t>(newest.get()) <
                               limit.rlim_cur - std::min(kKeptFree, limit.rlim_cur / 4);
}

}  // namespace

bool HasRoomForConnection() { return LeavesRoom(Fd(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0))); }

void AcceptConnections(const std::vector<Fd>& listeners, const Fd& stop,
                       const std::function<void(int listener, Fd connection)>& handle,
                       const std::function<void(bool)>& on_accepting) {
  bool refusing = false;
  double next_log_time = 0;
  const auto accept_one = [&](int listener) {
    Fd connection(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection.valid() && (errno == EAGAIN || errno == ECONNABORTED)) return;
    if (LeavesRoom(connection)) {
      const int on = 1;
      setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      return handle(listener, std::move(connection));
    }
    if (!std::exchange(refusing, true)) on_accepting(false);
    if (const double now = SystemClock().Now(); now >= next_log_time) {
      next_log_time = now + kLogIntervalSeconds;
      spdlog::error("refusing connections until others close: the limit on open files is too low");
    }
    if (!connection.valid()) SystemClock().Sleep(kRetrySeconds);
  };

  std::vector<pollfd> watched = {{.fd = stop.get(), .events = POLLIN}};
  for (const Fd& listener : listeners) watched.push_back({.fd = listener.get(), .events = POLLIN});
  for (;;) {
    // Nothing says when a descriptor has become free.
    if (poll(watched.data(), watched.size(), refusing ? kRecheckMilliseconds : -1) < 0) {
      SystemClock().Sleep(kRetrySeconds);
      continue;
    }
    if (watched[0].revents != 0) return;
    if (refusing && HasRoomForConnection()) {
      refusing = false;
      on_accepting(true);
    }
    for (const pollfd& listener : watched) {
      if (listener.revents != 0) accept_one(listener.fd);
    }
  }
}

}  // namespace gpuferry
