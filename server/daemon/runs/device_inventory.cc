#include "server/daemon/runs/device_inventory.h"

#include <spdlog/spdlog.h>

#include "lib/base/text.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

void CopyMeasuredFacts(const v1::Device& measured, worker::v1::Inventory& inventory) {
  for (v1::Device& device : *inventory.mutable_environment()->mutable_devices()) {
    if (device.uuid() != measured.uuid()) continue;
    if (measured.has_link()) {
      *device.mutable_link() = measured.link();
      *device.mutable_path() = measured.path();
      device.set_path_visibility(measured.path_visibility());
    }
    if (measured.has_copy_engines()) device.set_copy_engines(measured.copy_engines());
  }
}

}  // namespace

absl::StatusOr<worker::v1::Inventory> DeviceInventory::Get() const {
  const std::lock_guard guard(mutex_);
  if (inventory_) return *inventory_;
  return Failure(v1::ERROR_REASON_DAEMON_STARTING, "the daemon is still looking for its GPUs");
}

void DeviceInventory::RecordProbe(const absl::StatusOr<worker::v1::Inventory>& probed,
                                  const std::function<void(const v1::Environment&)>& before) {
  worker::v1::Inventory fresh = probed.value_or(worker::v1::Inventory());
  if (!probed.ok()) SetProblem(WithContext("cannot look at the GPUs", probed.status()), fresh);
  fresh.mutable_environment()->MergeFrom(host_);
  if (before) before(fresh.environment());

  const std::lock_guard guard(mutex_);
  // One failed probe does not mean that the GPUs have gone.
  if (!probed.ok() && inventory_ && !inventory_->has_problem()) {
    const v1::ErrorReason reason = ReasonOf(probed.status());
    if (reason == v1::ERROR_REASON_WORKER_HUNG || reason == v1::ERROR_REASON_WORKER_STUCK)
      inventory_->mutable_environment()->set_driver_hung(true);
    return;
  }
  const worker::v1::Inventory last = inventory_.value_or(worker::v1::Inventory());
  if (fresh.has_problem() && fresh.problem() != last.problem())
    spdlog::error("{}", Printable(MessageOf(ProblemOf(fresh))));
  for (const v1::Device& device : last.environment().devices()) CopyMeasuredFacts(device, fresh);
  inventory_ = std::move(fresh);
  ++probes_;
}

void DeviceInventory::RecordRun(const v1::Device& measured) {
  const std::lock_guard guard(mutex_);
  if (inventory_) CopyMeasuredFacts(measured, *inventory_);
}

}  // namespace gpuferry
