#include <algorithm>
#include <array>
#include <map>
#include <vector>

#include "lib/analysis/trace/trace.h"
#include "lib/model/names.h"

namespace gpuferry::trace {
namespace {

constexpr std::array kKernelMarks = std::to_array<std::pair<std::string_view, v1::Framework>>({
    {"at::native", v1::FRAMEWORK_PYTORCH},
    {"2at6native", v1::FRAMEWORK_PYTORCH},
    {"cupy_", v1::FRAMEWORK_CUPY},
    {"cudapy", v1::FRAMEWORK_NUMBA},
    {"loop_fusion", v1::FRAMEWORK_JAX},
    {"_reduce_fusion", v1::FRAMEWORK_JAX},
    {"gemm_fusion", v1::FRAMEWORK_JAX},
});

}  // namespace

v1::Framework FrameworkOf(const Trace& trace) {
  std::vector<uint64_t> launches(trace.names.size());
  for (const GpuWork& work : trace.work) ++launches[work.name];
  std::map<v1::Framework, uint64_t> votes;
  for (uint32_t name = 1; name < launches.size(); ++name) {
    for (const auto& [mark, framework] : kKernelMarks) {
      if (launches[name] > 0 && trace.names[name].find(mark) != std::string::npos)
        votes[framework] += launches[name];
    }
  }
  if (!votes.empty())
    return std::ranges::max_element(votes, {}, [](const auto& each) { return each.second; })->first;
  for (const v1::Framework framework :
       {v1::FRAMEWORK_PYTORCH, v1::FRAMEWORK_JAX, v1::FRAMEWORK_CUPY, v1::FRAMEWORK_NUMBA}) {
    if (trace.frameworks.contains(NameOf(framework))) return framework;
  }
  return trace.profiler == Profiler::kPyTorch ? v1::FRAMEWORK_PYTORCH : v1::FRAMEWORK_CUDA;
}

}  // namespace gpuferry::trace
