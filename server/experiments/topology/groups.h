// Which GPUs belong together, by a shared bottleneck or by peer access.
#pragma once

#include <map>
#include <set>

#include "server/experiments/core/evidence.h"

namespace gpuferry {

// For each GPU that has any.
using Partners = std::map<uint32_t, std::set<uint32_t>>;

// Whether a copy beside other GPUs is slower than `alone` by more than noise.
bool IsSlowed(const v1::Measurement& copy, const v1::Measurement& alone);

// Each adds what one GPU's results show.
void AddSharers(const Results& gpu, Partners& partners);
void AddPeers(const Results& gpu, Partners& partners);

// "0-1, 2-3 and 4-7". Empty unless the GPUs fall into groups within which all are partners.
std::string GroupsInWords(const Partners& partners);

}  // namespace gpuferry
