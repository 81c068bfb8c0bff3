// Noticing other processes on the GPUs while a run measures.
#pragma once

#include "server/machine/machine.h"

namespace gpuferry {

// Asks twice if the GPU is busy, since a process that is exiting is listed a little longer.
OtherUse ConfirmedOtherUse(Machine& machine, const v1::Device& device);

// Adds to the device's diagnostics each of `all` that is in use and shares, or may share, a hop.
void NoteBusyNeighbours(Machine& machine, const google::protobuf::RepeatedPtrField<v1::Device>& all,
                        v1::Device& device);

// Follows an open GPU between samples, starting from the device's `occupancy`. The device is left
// busy if it ever was, and otherwise unknown if it ever was.
class NeighbourWatch {
 public:
  NeighbourWatch(Machine& machine, v1::Device& device);

  void Look();
  void LookIfDue();

  // Whether it was busy at the last two looks.
  bool confirmed_busy() const { return busy_looks_ >= 2; }
  // Whether it has been busy at any time since the last call.
  bool TakeDisturbance();

 private:
  Machine& machine_;
  v1::Device& device_;
  int busy_looks_;
  bool disturbed_;
  double last_look_;
};

}  // namespace gpuferry
