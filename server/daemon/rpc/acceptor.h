#pragma once

#include <functional>
#include <thread>

#include "lib/base/sockets.h"

namespace gpuferry {

// Accepts connections on a thread of its own. gRPC 1.51 stops listening for good the first time
// that it runs out of descriptors.
class Acceptor {
 public:
  using Handler = std::function<void(int listener, Fd connection)>;

  // `stop` is a socket pair. `on_accepting` is called when refusals begin, and when they end.
  Acceptor(std::vector<Fd> listeners, std::pair<Fd, Fd> stop, Handler handle,
           std::function<void(bool)> on_accepting);
  ~Acceptor();

  // Connections are refused while they would take the descriptors that the worker, the history and
  // the metrics need.
  static bool HasRoom();

 private:
  void Serve();
  void AcceptOne(int listener);

  const std::vector<Fd> listeners_;
  std::pair<Fd, Fd> stop_;
  const Handler handle_;
  const std::function<void(bool)> on_accepting_;
  bool refusing_ = false;
  double next_log_time_ = 0;
  std::thread thread_;
};

}  // namespace gpuferry
