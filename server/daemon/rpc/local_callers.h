#pragma once

#include <sys/types.h>

#include <atomic>
#include <cmath>
#include <map>
#include <mutex>
#include <thread>

#include "lib/base/files.h"

namespace gpuferry {

// The user at the other end of a Unix socket, as the kernel says.
struct LocalUser {
  uid_t uid = 0;
  bool in_operators_group = false;
};

// All that gRPC tells a call about its connection is the peer's address, and a Unix client has
// none, or one of its own choice. So each is relayed through a socket pair whose address says who
// it is. No table is kept, in which one connection could be taken for another.
class LocalCallers {
 public:
  LocalCallers();
  ~LocalCallers();

  // Ends every connection by then, since gRPC's shutdown waits for ever for a client that reads
  // nothing. No Introduce may follow.
  void CloseWithin(double seconds);

  // What to give gRPC for a new connection: a TCP one itself, or else the relay's other end.
  absl::StatusOr<Fd> Introduce(Fd connection);

  // From a call's peer(). Nothing for a TCP caller.
  static std::optional<LocalUser> UserAt(std::string_view peer);

 private:
  struct Link {
    Fd client;
    Fd server;
  };

  bool Watch(int operation, const Fd& socket, uint64_t id) const;
  void Serve();
  void Advance(uint64_t id);

  const std::optional<gid_t> operators_group_;
  const Fd events_;
  const Fd wake_up_;
  std::atomic<double> close_at_ = INFINITY;
  std::mutex mutex_;
  std::map<uint64_t, Link> links_;
  uint64_t last_id_ = 0;
  std::thread thread_;
};

}  // namespace gpuferry
