#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuferry::connect {

inline constexpr std::string_view kMaskPrefix = "visible:";

// What limits this process's CUDA, as entries for RunSpec.gpus, which the daemon interprets.
// `host_gpus` is how many real GPUs the daemon knows. `root` goes before /dev and /proc.
std::vector<std::string> DescribeOwnGpus(size_t host_gpus, const std::string& root = "");

}  // namespace gpuferry::connect
