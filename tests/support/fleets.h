// Simulated fleets, within the test's own process.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "lib/analysis/fleet/digest.h"

namespace gpuferry {

// The run, as that of the host `name`: with that target, and with UUIDs that only that host has.
v1::Run OnHost(const std::string& name, v1::Run run,
               const std::map<std::string, std::string>& labels = {});
v1::Run CheckOf(const std::string& simulation, size_t seed);

// Makes every case that many times as fast.
v1::Run Scaled(v1::Run run, double speed);

fleet::FleetDigest FleetOf(const std::vector<v1::Run>& runs);

}  // namespace gpuferry
