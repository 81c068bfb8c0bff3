#include "server/worker/sampler.h"

#include <absl/strings/numbers.h>

#include <future>
#include <thread>

#include "lib/base/text.h"
#include "lib/base/users.h"
#include "server/machine/host/pci.h"
#include "server/machine/host/processes.h"
#include "server/machine/host/traffic_meter.h"

namespace gpuferry {
namespace {

// Describes each process once, on a thread of its own: its /proc files can block for as long as it
// holds a lock, and its user's name may come from a directory service.
class ProcessList {
 public:
  explicit ProcessList(const SystemFiles& files) : files_(files) {}

  void Describe(const std::vector<GpuProcess>& listed, worker::v1::TrafficSample& sample) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
    std::map<uint32_t, Description> present;
    for (const GpuProcess& process : listed) {
      const auto known = known_.find(process.pid);
      if (!present.contains(process.pid))
        present[process.pid] = known != known_.end() ? known->second : Begin(process.pid);
    }
    known_ = std::move(present);
    for (const auto& [pid, description] : known_) {
      v1::GpuProcess& process = *sample.add_processes();
      process.set_pid(pid);
      if (description.wait_until(deadline) == std::future_status::ready)
        process = description.get();
    }
  }

 private:
  using Description = std::shared_future<v1::GpuProcess>;

  Description Begin(uint32_t pid) const {
    std::packaged_task<v1::GpuProcess()> task([&files = files_, pid] {
      v1::GpuProcess process = DescribeProcess(files, pid);
      if (uid_t user = 0; absl::SimpleAtoi(process.user(), &user))
        process.set_user(CleanUtf8(UserName(user).value_or(process.user())));
      return process;
    });
    Description description = task.get_future();
    std::thread(std::move(task)).detach();
    return description;
  }

  const SystemFiles& files_;
  std::map<uint32_t, Description> known_;
};

v1::Link ReadNarrowestLink(const v1::Device& device, const Machine& machine) {
  v1::Device now;
  *now.mutable_link() = machine.nvml().ReadLink(device.uuid());
  for (int level = 1; level < device.path_size(); ++level) {
    *now.add_path()->mutable_link() =
        ReadPciLink(machine.files(), device.path(level).port(), "current");
  }
  return NarrowestLink(now);
}

worker::v1::TrafficSample NextSample(const v1::Device& device, const Machine& machine,
                                     TrafficMeter& meter, ProcessList& processes) {
  const Nvml& nvml = machine.nvml();
  const GpuActivity activity = nvml.ReadActivity(device, true);
  std::vector<GpuProcess> listed = activity.processes.value_or(std::vector<GpuProcess>());
  std::erase_if(listed, std::mem_fn(&GpuProcess::IsMpsServer));
  // Unlike a probe, this takes gpuferry's own run for use.
  const v1::Occupancy use =
      listed.empty() ? machine.JudgeUse(device, activity).occupancy : v1::OCCUPANCY_BUSY;
  worker::v1::TrafficSample idle;
  idle.set_answered(true);
  if (use == v1::OCCUPANCY_FREE) return idle;
  if (!nvml.Answers()) return {};

  worker::v1::TrafficSample sample = meter.Watch(1);
  *sample.mutable_link() = ReadNarrowestLink(device, machine);
  if (!nvml.Answers()) return {};
  // Where NVML cannot tell whether the GPU is in use, only its traffic can.
  if (use != v1::OCCUPANCY_BUSY) {
    if (sample.seconds() == 0) return {};
    if (!IsLoad(std::max(sample.h2d_bytes(), sample.d2h_bytes()) / sample.seconds(), sample.link()))
      return idle;
  }
  sample.set_in_use(true);
  sample.set_answered(true);
  if (activity.utilisation_percent) sample.set_utilisation_percent(*activity.utilisation_percent);
  processes.Describe(listed, sample);
  return sample;
}

}  // namespace

void SampleWhileInUse(const v1::Device& device, const Machine& machine, Clock& clock,
                      const ReplySink& send) {
  TrafficMeter meter(machine.nvml(), device, clock);
  ProcessList processes(machine.files());
  for (;;) {
    worker::v1::Reply reply;
    *reply.mutable_sample() = NextSample(device, machine, meter, processes);
    send(reply);
    if (!reply.sample().in_use()) return;
  }
}

}  // namespace gpuferry
