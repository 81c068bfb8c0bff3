#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "server/daemon/health/health.h"

namespace gpuferry {

// The gauges of the daemon and, once it has an `inventory`, of its host, GPUs and latest results.
// They are made afresh each time, so no series goes stale, and an unknown value has none.
std::vector<prometheus::MetricFamily> CurrentSeries(
    const absl::StatusOr<worker::v1::Inventory>& inventory, const HealthPolicy& health,
    Store& store, bool accepting_connections);

}  // namespace gpuferry
