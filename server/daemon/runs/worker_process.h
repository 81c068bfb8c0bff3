#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// One worker process, and the channel to it.
class WorkerProcess {
 public:
  virtual ~WorkerProcess() = default;

  virtual absl::Status Send(const worker::v1::Request& request) = 0;
  // False if no reply came in time. An error once the worker has gone.
  virtual absl::StatusOr<bool> Receive(worker::v1::Reply& reply, double timeout_seconds) = 0;
  // Closes the channel and sends SIGKILL. A process that is inside the driver can outlive that.
  virtual void Kill() = 0;
  // The status from waitpid; nothing if it still runs after the timeout.
  virtual std::optional<int> Wait(double timeout_seconds) = 0;
  virtual pid_t pid() const = 0;
};

using WorkerLauncher = std::function<absl::StatusOr<std::unique_ptr<WorkerProcess>>()>;

// Starts real workers. `command` is the program and its arguments. A worker is killed when the
// thread that started it ends.
WorkerLauncher LaunchProgram(std::vector<std::string> command);

}  // namespace gpuferry
