// Which of a fleet's runs are of one machine.
#pragma once

#include "lib/analysis/fleet/digest.h"

namespace gpuferry::fleet {

// Of the runs that did the same thing on the same GPUs, keeps one. Returns how many it dropped.
size_t DropRepeats(FleetDigest::Keep keep, std::vector<HostDigest>& hosts);

// Sets each host's `node`, and returns the nodes' names, which all differ.
std::vector<std::string> NameNodes(std::vector<HostDigest>& hosts);

}  // namespace gpuferry::fleet
