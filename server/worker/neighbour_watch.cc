#include "server/worker/neighbour_watch.h"

#include <algorithm>
#include <thread>

namespace gpuferry {
namespace {

constexpr std::chrono::milliseconds kExitTime{250};
// No process creates a context, uses it and exits in less. A look also wakes another CPU, which
// shifts the next samples, so it is rarer within a case than between cases.
constexpr double kWithinCaseSeconds = 0.25;
constexpr double kBetweenCasesSeconds = 0.05;

bool MayShareHop(const v1::Device& a, const v1::Device& b) {
  return a.path_visibility() != v1::PATH_VISIBILITY_COMPLETE ||
         std::ranges::any_of(a.path(), [&](const v1::Hop& hop) {
           return std::ranges::count(b.path(), hop.port(), &v1::Hop::port) > 0;
         });
}

}  // namespace

OtherUse ConfirmedOtherUse(Machine& machine, const v1::Device& device) {
  OtherUse use = machine.ReadOtherUse(device);
  if (!use.busy()) return use;
  std::this_thread::sleep_for(kExitTime);
  return machine.ReadOtherUse(device);
}

void NoteBusyNeighbours(Machine& machine, const google::protobuf::RepeatedPtrField<v1::Device>& all,
                        v1::Device& device) {
  for (const v1::Device& other : all) {
    if (other.index() != device.index() && MayShareHop(device, other) &&
        std::ranges::count(device.diagnostics().busy_neighbours(), other.index()) == 0 &&
        machine.ReadOtherUse(other).busy()) {
      device.mutable_diagnostics()->add_busy_neighbours(other.index());
    }
  }
}

NeighbourWatch::NeighbourWatch(Machine& machine, v1::Device& device)
    : machine_(machine),
      device_(device),
      busy_looks_(device.has_used_by() ? 1 : 0),
      disturbed_(device.has_used_by()),
      last_look_(machine.host().Now()) {}

void NeighbourWatch::Look() {
  const OtherUse use = machine_.ReadOtherUse(device_);
  last_look_ = machine_.host().Now();
  busy_looks_ = use.busy() ? std::min(busy_looks_ + 1, 2) : 0;
  disturbed_ = disturbed_ || use.busy();
  if (use.occupancy != v1::OCCUPANCY_FREE && !device_.has_used_by()) use.WriteTo(device_);
}

void NeighbourWatch::LookIfDue() {
  if (machine_.host().Now() >= last_look_ + kWithinCaseSeconds) Look();
}

bool NeighbourWatch::TakeDisturbance() {
  if (machine_.host().Now() >= last_look_ + kBetweenCasesSeconds) Look();
  return std::exchange(disturbed_, busy_looks_ > 0);
}

}  // namespace gpuferry
