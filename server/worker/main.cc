// gpuferry-worker [--sample] [SIMULATION]: the only program that touches the GPUs. gpuferryd starts
// one for its runs, and one with --sample for each GPU whose traffic it follows.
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
#include "server/machine/host/pci.h"
#include "server/worker/denied_files/denied_files.h"
#include "server/worker/ipc/channel.h"
#include "server/worker/job.h"
#include "server/worker/sampler.h"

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

// With `only`, it is a passive machine that leaves every other GPU alone. It is never destroyed.
Machine& MakeMachine(const char* simulation, const v1::Device* only) {
  if (simulation != nullptr) {
    const absl::StatusOr<SimConfig> config = SimConfig::Parse(simulation);
    if (config.ok()) return *MakeSimMachine(*config).release();
    fputs(("error: " + ErrorText(config.status()) + "\n").c_str(), stderr);
    _exit(2);
  }
  RealMachineOptions options;
  options.lock_folder = EnvironmentValue("GPUFERRY_LOCK_DIR").value_or(options.lock_folder);
  if (only != nullptr) {
    DenyFiles(DeviceFilesOfOthers(*FilesUnder(""), only->pci_bus_id()));
    return *MakePassiveMachine(options).release();
  }
  options.start_cuda = EnvironmentValue(kStartCudaVariable).has_value();
  return *MakeRealMachine(MakeCudaDriver(), options).release();
}

[[noreturn]] void Sample(Inbox& inbox, const char* simulation, const ReplySink& send) {
  const v1::Device device = inbox.Next().sample();
  SampleWhileInUse(device, MakeMachine(simulation, &device), SystemClock(), send);
  _exit(0);
}

[[noreturn]] void Serve(Inbox& inbox, const char* simulation, const ReplySink& send) {
  Machine& machine = MakeMachine(simulation, nullptr);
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
  const gpuferry::ReplySink send = [&](const gpuferry::worker::v1::Reply& reply) {
    if (!channel.Send(reply).ok()) _exit(0);
  };
  // The entry after the last argument is null.
  if (argc > 1 && argv[1] == std::string_view(gpuferry::kSampleFlag))
    gpuferry::Sample(inbox, argv[2], send);
  gpuferry::Serve(inbox, argv[1], send);
}
