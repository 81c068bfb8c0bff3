#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace gpuferry {

// "3", or "0-2,5".
std::string GpuRanges(const std::set<uint32_t>& gpus);
// "GPU 3", or "GPUs 0-2,5".
std::string GpusInWords(const std::set<uint32_t>& gpus);

}  // namespace gpuferry
