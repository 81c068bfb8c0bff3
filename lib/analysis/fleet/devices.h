// What kinds of host a fleet has, and which GPUs are unlike their peers.
#pragma once

#include <vector>

#include "gpuferry/v1/fleet.pb.h"

namespace gpuferry::fleet {

// One for each of the host's GPUs, lost and hidden ones included.
std::vector<v1::FleetDeviceRow> DeviceRowsOf(const v1::Environment& host);

// A host's kind, from its rows. It has no GPUs if the host listed none.
v1::HostKind KindOfHost(const std::vector<v1::FleetDeviceRow>& rows);

// From each host's rows. Among hosts of one model, a rare driver or number of GPUs is odd, and so
// is a link that is narrower than the most common one.
v1::FleetDevices SumUpDevices(std::vector<std::vector<v1::FleetDeviceRow>> hosts);

}  // namespace gpuferry::fleet
