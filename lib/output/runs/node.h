// What a provider needs to know about one node.
#pragma once

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// The host, each of its cards, and each card's path to the CPU.
std::vector<Section> IdentityAndPath(const v1::Run& run);

// How the run's GPUs stand among the other hosts in `fleet`, which stay nameless.
Document AmongPeers(const v1::Run& run, const v1::FleetReport& fleet);

}  // namespace gpuferry::output
