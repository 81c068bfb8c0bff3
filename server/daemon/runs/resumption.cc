#include "server/daemon/runs/resumption.h"

#include <map>
#include <set>

#include "server/experiments/core/evidence.h"

namespace gpuferry {

Resumption Resume(const worker::v1::Job& job, const std::vector<v1::Event>& so_far,
                  const v1::RunError& error, std::optional<uint32_t> last_gpu) {
  Resumption next{.job = job};
  v1::Run& finished = *next.job.mutable_finished();
  std::map<uint32_t, v1::Device> measured;
  for (const v1::Device& device : finished.environment().devices())
    measured[device.index()] = device;
  std::set<uint32_t> settled;
  for (const v1::Event& event : so_far) {
    if (event.has_measurement()) *finished.add_measurements() = event.measurement();
    if (event.has_device()) measured[event.device().index()] = event.device();
    if (event.finding().has_verdict() || event.finding().has_skip_reason())
      settled.insert(event.finding().gpu());
  }

  const bool died = error.reason() == v1::ERROR_REASON_WORKER_CRASHED ||
                    error.reason() == v1::ERROR_REASON_WORKER_HUNG;
  if (died && last_gpu && settled.insert(*last_gpu).second) {
    v1::ErrorDetail detail;
    detail.set_reason(error.reason());
    detail.set_message(error.message());
    next.finding = LeftOut(*last_gpu, detail);
  }
  next.job.clear_devices();
  for (const v1::Device& device : job.devices()) {
    if (!settled.contains(device.index()) && !measured.contains(device.index()))
      *next.job.add_devices() = device;
  }
  finished.mutable_environment()->clear_devices();
  for (const auto& [index, device] : measured) {
    if (!settled.contains(index)) *finished.mutable_environment()->add_devices() = device;
  }

  const auto work_in = [](const worker::v1::Job& each) {
    return 2 * each.devices_size() + each.finished().environment().devices_size();
  };
  if (work_in(next.job) == 0 || work_in(next.job) >= work_in(job)) next.job.Clear();
  return next;
}

}  // namespace gpuferry
