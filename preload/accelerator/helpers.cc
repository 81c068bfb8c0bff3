#include "preload/accelerator/helpers.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "preload/accelerator/cpu_share.h"
#include "preload/accelerator/driver.h"
#include "preload/accelerator/recorded.h"
#include "preload/accelerator/settings.h"
#include "preload/accelerator/tally.h"

namespace gpuferry::accelerator {
namespace {

std::atomic<CopyThreads*> helpers = nullptr;
std::atomic<pid_t> owner = 0;

// The main thread's, since a runtime such as OpenMP binds others to a CPU each.
cpu_set_t ProcessCpus() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  sched_getaffinity(getpid(), sizeof cpus, &cpus);
  return cpus;
}

}  // namespace

cpu_set_t CpusNear(int device) {
  std::array<char, 32> bus_id{};
  Driver::Get().cuDeviceGetPCIBusId(bus_id.data(), bus_id.size() - 1, device);
  return LocalCpus("", bus_id.data(), ProcessCpus());
}

CopyThreads& StartHelpersNear(int device) {
  owner = getpid();
  FindRecorder();
  const cpu_set_t near = CpusNear(device);
  int gpus = 1;
  Driver::Get().cuDeviceGetCount(&gpus);

  static std::mutex mutex;
  static cpu_set_t used;
  const std::lock_guard lock(mutex);
  if (helpers == nullptr) {
    const cpu_set_t allowed = ProcessCpus();
    const unsigned share = CpuShare("", CPU_COUNT(&allowed), gpus);
    const unsigned most = std::min<unsigned>(ProgramSettings().most_threads(), CPU_COUNT(&near));
    // Never destroyed: other threads may be copying while the program exits.
    helpers = new CopyThreads(std::min(share, most));
    ProgramTally().threads = helpers.load()->size();
  }
  const cpu_set_t before = used;
  CPU_OR(&used, &used, &near);
  if (!CPU_EQUAL(&before, &used)) helpers.load()->MoveTo(used);
  return *helpers;
}

CopyThreads* HelpersIfStarted() { return InForkedChild() ? nullptr : helpers.load(); }

bool HasOneThread(int device) {
  if (InForkedChild()) return false;
  return (helpers != nullptr ? *helpers : StartHelpersNear(device)).size() == 1;
}

bool InForkedChild() { return owner != 0 && owner != getpid(); }

}  // namespace gpuferry::accelerator
