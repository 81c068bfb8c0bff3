#include "server/daemon/rpc/local_callers.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <random>

#include "lib/base/clock.h"
#include "lib/base/sockets.h"
#include "lib/base/text.h"
#include "lib/base/users.h"

namespace gpuferry {
namespace {

// An address is this, the user's number, 1 or 0 for the group, and a random number, with dots.
constexpr std::string_view kRelayName = "gpuferry-caller";
constexpr uint64_t kNoLink = 0;

bool PeerIsIn(const Fd& socket, gid_t group) {
  ucred peer{};
  socklen_t bytes = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &bytes) == 0 && peer.gid == group)
    return true;
  // The first call only says how many there are.
  bytes = 0;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, nullptr, &bytes);
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) == 0 &&
         std::ranges::count(groups, group) > 0;
}

enum class Flow { kMoved, kWaiting, kEnded };

// What `to` has no room for stays in `from`, so the relay needs no buffers.
Flow MoveBlock(const Fd& from, const Fd& to) {
  std::array<char, 65536> block;
  const ssize_t got = recv(from.get(), block.data(), block.size(), MSG_PEEK | MSG_DONTWAIT);
  if (got <= 0) return got < 0 && errno == EAGAIN ? Flow::kWaiting : Flow::kEnded;
  const ssize_t sent = send(to.get(), block.data(), got, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno == EAGAIN) return Flow::kWaiting;
  // If `to` has closed, its own last bytes still have to go the other way.
  recv(from.get(), block.data(), sent < 0 ? got : sent, MSG_DONTWAIT);
  return Flow::kMoved;
}

}  // namespace

LocalCallers::LocalCallers()
    : operators_group_(GroupId(kServiceAccount)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      wake_up_(eventfd(0, EFD_CLOEXEC)) {
  if (Watch(EPOLL_CTL_ADD, wake_up_, kNoLink)) thread_ = std::thread([this] { Serve(); });
}

LocalCallers::~LocalCallers() {
  if (std::isinf(close_at_.load())) CloseWithin(0);
  if (thread_.joinable()) thread_.join();
}

void LocalCallers::CloseWithin(double seconds) {
  close_at_ = SystemClock().Now() + seconds;
  eventfd_write(wake_up_.get(), 1);
}

absl::StatusOr<Fd> LocalCallers::Introduce(Fd connection) {
  const std::optional<uid_t> user = PeerUser(connection);
  if (!user) return connection;
  const bool in_group = operators_group_ && PeerIsIn(connection, *operators_group_);
  ASSIGN_OR_RETURN(auto ends, SocketPair());
  std::random_device random;
  RETURN_IF_ERROR(BindToAbstract(ends.first, fmt::format("{}.{}.{:d}.{:x}{:x}", kRelayName, *user,
                                                         in_group, random(), random())));
  fcntl(ends.second.get(), F_SETFL, O_NONBLOCK);

  const std::lock_guard guard(mutex_);
  const uint64_t id = ++last_id_;
  if (!Watch(EPOLL_CTL_ADD, connection, id) || !Watch(EPOLL_CTL_ADD, ends.first, id))
    return SystemError("epoll");
  links_[id] = {std::move(connection), std::move(ends.first)};
  return std::move(ends.second);
}

std::optional<LocalUser> LocalCallers::UserAt(std::string_view peer) {
  const std::vector<std::string> parts = Split(peer, '.');
  uid_t uid = 0;
  if (parts.size() != 4 || parts[0] != fmt::format("unix-abstract:{}", kRelayName) ||
      !absl::SimpleAtoi(parts[1], &uid))
    return std::nullopt;
  return LocalUser{uid, parts[2] == "1"};
}

bool LocalCallers::Watch(int operation, const Fd& socket, uint64_t id) const {
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLET, .data = {.u64 = id}};
  return epoll_ctl(events_.get(), operation, socket.get(), &event) == 0;
}

void LocalCallers::Serve() {
  constexpr int kClosingMilliseconds = 10;
  for (;;) {
    const bool closing = !std::isinf(close_at_.load());
    if (closing && (links_.empty() || SystemClock().Now() >= close_at_)) break;
    epoll_event event{};
    if (epoll_wait(events_.get(), &event, 1, closing ? kClosingMilliseconds : -1) == 1)
      Advance(event.data.u64);
  }
  links_.clear();
}

void LocalCallers::Advance(uint64_t id) {
  const std::lock_guard guard(mutex_);
  const auto found = links_.find(id);
  if (found == links_.end()) return;
  const auto& [client, server] = found->second;
  const Flow in = MoveBlock(client, server);
  const Flow out = MoveBlock(server, client);
  if (in == Flow::kEnded || out == Flow::kEnded) {
    links_.erase(found);
  } else if (in == Flow::kMoved || out == Flow::kMoved) {
    // There may be more. This asks for another event, after the other links have had their turns.
    Watch(EPOLL_CTL_MOD, in == Flow::kMoved ? client : server, id);
  }
}

}  // namespace gpuferry
