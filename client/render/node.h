// What a provider needs to know about one node.
#pragma once

#include "client/render/brief.h"
#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// The host, each of its cards, and each card's path to the CPU.
std::vector<Section> IdentityAndPath(const v1::Run& run);

// How the run's GPUs stand among the other hosts in `fleet`, which stay nameless.
Brief AmongPeers(const v1::Run& run, const v1::FleetReport& fleet);

}  // namespace gpuferry
