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

// A new descriptor gets the lowest free number, so that number says how many are in use.
bool LeavesRoom(const Fd& newest) {
  constexpr rlim_t kKeptFree = 64;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return newest.valid() && static_cast<rlim_t>(newest.get()) <
                               limit.rlim_cur - std::min(kKeptFree, limit.rlim_cur / 4);
}

}  // namespace

Acceptor::Acceptor(std::vector<Fd> listeners, std::pair<Fd, Fd> stop, Handler handle,
                   std::function<void(bool)> on_accepting)
    : listeners_(std::move(listeners)),
      stop_(std::move(stop)),
      handle_(std::move(handle)),
      on_accepting_(std::move(on_accepting)),
      thread_(&Acceptor::Serve, this) {}

Acceptor::~Acceptor() {
  shutdown(stop_.first.get(), SHUT_RDWR);
  thread_.join();
}

bool Acceptor::HasRoom() { return LeavesRoom(Fd(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0))); }

void Acceptor::Serve() {
  std::vector<pollfd> watched = {{.fd = stop_.second.get(), .events = POLLIN}};
  for (const Fd& listener : listeners_) watched.push_back({.fd = listener.get(), .events = POLLIN});
  for (;;) {
    // Nothing says when a descriptor has become free.
    if (poll(watched.data(), watched.size(), refusing_ ? kRecheckMilliseconds : -1) < 0) {
      SystemClock().Sleep(kRetrySeconds);
      continue;
    }
    if (watched[0].revents != 0) return;
    if (refusing_ && HasRoom()) {
      refusing_ = false;
      on_accepting_(true);
    }
    for (const pollfd& listener : watched) {
      if (listener.revents != 0) AcceptOne(listener.fd);
    }
  }
}

void Acceptor::AcceptOne(int listener) {
  constexpr double kLogIntervalSeconds = 60;
  Fd connection(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!connection.valid() && (errno == EAGAIN || errno == ECONNABORTED)) return;
  if (LeavesRoom(connection)) {
    const int on = 1;
    setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return handle_(listener, std::move(connection));
  }
  if (!std::exchange(refusing_, true)) on_accepting_(false);
  if (const double now = SystemClock().Now(); now >= next_log_time_) {
    next_log_time_ = now + kLogIntervalSeconds;
    spdlog::error("refusing connections until others close: the limit on open files is too low");
  }
  if (!connection.valid()) SystemClock().Sleep(kRetrySeconds);
}

}  // namespace gpuferry
