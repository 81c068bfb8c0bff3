#include "lib/model/gpu_list.h"

namespace gpuferry {

std::string GpuRanges(const std::set<uint32_t>& gpus) {
  std::string text;
  for (const uint32_t gpu : gpus) {
    if (!gpus.contains(gpu - 1)) {
      text += (text.empty() ? "" : ",") + std::to_string(gpu);
    } else if (!gpus.contains(gpu + 1)) {
      text += "-" + std::to_string(gpu);
    }
  }
  return text;
}

std::string GpusInWords(const std::set<uint32_t>& gpus) {
  return (gpus.size() == 1 ? "GPU " : "GPUs ") + GpuRanges(gpus);
}

}  // namespace gpuferry
