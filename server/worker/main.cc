// gpuferry-worker [SIMULATION]: the only process that touches the GPUs. gpuferryd starts it.
#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <deque>
#include <mutex>
#include <thread>

#include "lib/base/state_folder.h"
#include "lib/model/errors.h"
#include "server/gpu/cuda/real_machine.h"
#include "server/gpu/simulator/sim_machine.h"
#include "server/worker/ipc/channel.h"
#include "server/worker/job.h"

namespace gpuferry {
namespace {

// Reads the daemon's requests on a thread of its own, so that a cancel arrives during a job.
class Inbox {
 public:
  explicit Inbox(Channel& channel) {
    std::thread([this, &channel] { Read(channel); }).detach();
  }

  worker::v1::Request Next() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [this] { return !requests_.empty(); });
    worker::v1::Request request = std::move(requests_.front());
    requests_.pop_front();
    return request;
  }

  const std::atomic<bool>& cancelled() const { return cancelled_; }

 private:
  void Read(Channel& channel) {
    for (;;) {
      worker::v1::Request request;
      const absl::StatusOr<bool> received = channel.Receive(request, -1);
      // The driver frees everything at exit, faster than destructors would.
      if (!received.ok()) _exit(0);
      if (!*received) continue;
      cancelled_ = request.has_cancel();
      if (request.has_cancel()) continue;
      const std::lock_guard guard(mutex_);
      requests_.push_back(std::move(request));
      arrived_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<worker::v1::Request> requests_;
  std::atomic<bool> cancelled_ = false;
};

absl::StatusOr<std::unique_ptr<Machine>> MakeMachine(const char* simulation) {
  if (simulation != nullptr) {
    ASSIGN_OR_RETURN(const SimConfig config, SimConfig::Parse(simulation));
    return MakeSimMachine(config);
  }
  RealMachineOptions options;
  options.lock_folder = EnvironmentValue("GPUFERRY_LOCK_DIR").value_or(options.lock_folder);
  options.start_cuda = EnvironmentValue(kStartCudaVariable).has_value();
  return MakeRealMachine(MakeCudaDriver(), options);
}

[[noreturn]] void Serve(Channel& channel, Inbox& inbox, Machine& machine) {
  const ReplySink send = [&](const worker::v1::Reply& reply) {
    if (!channel.Send(reply).ok()) _exit(0);
  };
  for (;;) {
    const worker::v1::Request request = inbox.Next();
    worker::v1::Reply reply;
    if (request.has_job()) {
      *reply.mutable_done() = RunJob(request.job(), machine, inbox.cancelled(), send);
    } else {
      *reply.mutable_inventory() = machine.Probe();
    }
    send(reply);
  }
}

}  // namespace
}  // namespace gpuferry

int main(int argc, char** argv) {
  if (fcntl(gpuferry::kWorkerChannelFd, F_SETFD, FD_CLOEXEC) != 0) {
    fputs("error: gpuferry-worker is started by gpuferryd, not by hand\n", stderr);
    return 2;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signal(SIGPIPE, SIG_IGN);
  gpuferry::Channel channel{gpuferry::Fd(gpuferry::kWorkerChannelFd)};
  gpuferry::Inbox inbox(channel);
  const auto machine = gpuferry::MakeMachine(argc > 1 ? argv[1] : nullptr);
  if (!machine.ok()) {
    fputs(("error: " + gpuferry::ErrorText(machine.status()) + "\n").c_str(), stderr);
    _exit(2);
  }
  gpuferry::Serve(channel, inbox, **machine);
}
