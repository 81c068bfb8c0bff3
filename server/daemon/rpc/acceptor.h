#pragma once

#include <functional>
#include <vector>

#include "lib/base/files.h"

namespace gpuferry {

// Gives each new connection to `handle`, until `stop` is readable. gRPC 1.51 would stop listening
// for good the first time that it ran out of descriptors. `on_accepting` is called when refusals
// begin, and when they end.
void AcceptConnections(const std::vector<Fd>& listeners, const Fd& stop,
                       const std::function<void(int listener, Fd connection)>& handle,
                       const std::function<void(bool)>& on_accepting);

// Connections are refused while they would take the descriptors that the worker, the history and
// the metrics need.
bool HasRoomForConnection();

}  // namespace gpuferry
