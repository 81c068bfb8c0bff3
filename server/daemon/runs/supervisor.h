#pragma once

#include <functional>
#include <optional>

#include "common/base/process.h"
#include "gpuferry/worker/v1/worker.pb.h"
#include "server/ipc/channel.h"

namespace gpuferry {

// Starts the worker, watches it, and replaces it. For one thread, which must outlive the worker:
// the signal that kills a worker with its parent is sent when the thread that started it ends.
class Supervisor {
 public:
  struct Options {
    // The worker's program and arguments.
    std::vector<std::string> command;
    // How long a worker may show no progress before it counts as hung.
    double hang_seconds = 120;
    // Called with "crash", "hang", "cancel" or "cuda-error" when a worker is given up.
    std::function<void(const std::string& reason)> on_loss;
  };

  // Asked many times a second. Once it gives an ending, the job is stopped and ends that way.
  using StopRequest = std::function<std::optional<v1::Ended>()>;
  // An error stops the job, and fails it.
  using EventSink = std::function<absl::Status(const v1::Event&)>;

  explicit Supervisor(Options options) : options_(std::move(options)) {}

  absl::StatusOr<worker::v1::Inventory> Probe(const std::function<bool()>& give_up);
  v1::Ended Run(const worker::v1::Job& job, const EventSink& sink, const StopRequest& stop);

  bool has_worker() const { return channel_.has_value(); }
  // Ends the worker, which frees its GPU memory and contexts.
  void Dismiss();
  // Waits a while for a dismissed worker to be gone.
  bool AwaitExit(double seconds);

 private:
  absl::Status Send(const worker::v1::Request& request, const std::function<bool()>& give_up);
  // Gives the worker up after `failure` on its channel, or after a hang if there is none.
  absl::Status Lose(const absl::Status& failure);

  Options options_;
  std::optional<Process> process_;
  std::optional<Channel> channel_;
};

}  // namespace gpuferry
