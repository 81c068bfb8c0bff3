// The daemon's gRPC side.
#pragma once

#include <memory>
#include <thread>

#include "lib/base/files.h"
#include "server/daemon/rpc/access.h"
#include "server/daemon/runs/run_loop.h"
#include "server/daemon/traffic/monitor.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace gpuferry {

using RpcCounter = std::function<void(const std::string& method, absl::StatusCode code)>;

// BenchmarkService. Every call is checked against `security`, and then counted.
std::shared_ptr<grpc::Service> MakeService(RunLoop& runs, TrafficMonitor& traffic, Store& store,
                                           EventLog& log, const Security& security,
                                           RpcCounter count);

// Serves that service with health and reflection. Its destructor ends every call within a moment.
class RpcServer {
 public:
  explicit RpcServer(std::shared_ptr<grpc::Service> service);
  ~RpcServer();

  absl::Status Start(const Address& address, const Security& security, uint64_t largest_request);
  // With the port that was chosen for port 0.
  const Address& address() const { return address_; }
  void SetServing(bool serving) { SetHealth(serving_, serving); }

 private:
  void SetHealth(bool& condition, bool holds);

  Address address_;
  LocalCallers local_callers_;
  std::shared_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
  // The health service says SERVING while both hold.
  std::mutex mutex_;
  bool serving_ = false;
  bool accepting_ = true;
  // Closing the second socket stops the thread.
  std::pair<Fd, Fd> stop_;
  std::thread acceptor_;
};

}  // namespace gpuferry
