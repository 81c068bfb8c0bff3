#include "lib/connect/own_gpus.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "lib/base/files.h"
#include "lib/base/text.h"

namespace gpuferry::connect {

std::vector<std::string> DescribeOwnGpus(size_t host_gpus, const std::string& root) {
  constexpr int kMostMinors = 64;
  constexpr std::string_view kMinorKey = "Device Minor:";
  std::vector<std::string> entries;
  if (const char* mask = std::getenv("CUDA_VISIBLE_DEVICES"))
    entries.push_back(std::string(kMaskPrefix) + CleanUtf8(mask));

  // access() asks the device cgroup too, and does not wake the GPU as open() would.
  std::set<std::string> minors;
  for (int number = 0; number < kMostMinors; ++number) {
    if (access(fmt::format("{}/dev/nvidia{}", root, number).c_str(), R_OK | W_OK) == 0)
      minors.insert(std::to_string(number));
  }
  // A caller with no GPU is only a client. The driver's files can hang, so they are a last resort.
  if (minors.empty() || minors.size() >= host_gpus) return entries;
  std::error_code error;
  for (const auto& gpu :
       std::filesystem::directory_iterator(root + "/proc/driver/nvidia/gpus", error)) {
    for (const std::string& line : Split(ReadFile(gpu.path() / "information").value_or(""), '\n')) {
      if (line.starts_with(kMinorKey) && minors.contains(Trim(line.substr(kMinorKey.size()))))
        entries.push_back("open:" + gpu.path().filename().string());
    }
  }
  return entries;
}

}  // namespace gpuferry::connect
