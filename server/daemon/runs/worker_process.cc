#include "server/daemon/runs/worker_process.h"

#include <unistd.h>

#include <csignal>

#include "lib/base/process.h"
#include "server/worker/ipc/channel.h"

namespace gpuferry {
namespace {

class ChildWorker final : public WorkerProcess {
 public:
  ChildWorker(Process process, Fd socket)
      : process_(std::move(process)), channel_(std::in_place, std::move(socket)) {}

  absl::Status Send(const worker::v1::Request& request) override { return channel_->Send(request); }
  absl::StatusOr<bool> Receive(worker::v1::Reply& reply, double timeout_seconds) override {
    return channel_->Receive(reply, static_cast<int>(timeout_seconds * 1000));
  }
  void Kill() override {
    channel_.reset();
    process_.Signal(SIGKILL);
  }
  std::optional<int> Wait(double timeout_seconds) override {
    return process_.Wait(timeout_seconds);
  }
  pid_t pid() const override { return process_.pid(); }

 private:
  Process process_;
  std::optional<Channel> channel_;
};

}  // namespace

WorkerLauncher LaunchProgram(std::vector<std::string> command) {
  return [command = std::move(command)]() -> absl::StatusOr<std::unique_ptr<WorkerProcess>> {
    ASSIGN_OR_RETURN(auto ends, SocketPair());
    ASSIGN_OR_RETURN(Process process,
                     Process::Start({.arguments = command,
                                     .descriptors = {{kWorkerChannelFd, ends.second.get()},
                                                     {STDOUT_FILENO, STDERR_FILENO}},
                                     .own_process_group = true}));
    return std::make_unique<ChildWorker>(std::move(process), std::move(ends.first));
  };
}

}  // namespace gpuferry
