#include <fmt/ranges.h>

#include <algorithm>

#include "lib/model/checks.h"
#include "server/experiments/check/verdict.h"

namespace gpuferry {
namespace {

// `lost` if the driver or the PCI bus shows it.
v1::Finding ExplainMissing(const v1::Device& gpu, bool lost) {
  std::vector<std::string> identity = {gpu.uuid()};
  if (gpu.has_serial()) identity.push_back("serial " + gpu.serial());
  if (gpu.has_pci_bus_id()) identity.push_back("at " + gpu.pci_bus_id());
  std::erase(identity, "");
  const std::string name =
      fmt::format("GPU {}{}", gpu.index(),
                  identity.empty() ? "" : fmt::format(" ({})", fmt::join(identity, ", ")));
  const v1::ErrorDetail& problem = gpu.problem_detail();
  Findings findings(gpu.index());
  FindingBuilder finding =
      lost ? findings.Add("gpu_lost", "{}: {}.", name, problem.message())
           : findings.Add(kGpuMissingCode, "{} is missing: {}.", name, problem.message());
  SetVerdict(v1::VERDICT_FAIL, v1::CAUSE_GPU_MISSING, *finding);
  finding.Advise(problem.hint())
      .Subject("uuid", gpu.uuid())
      .Subject("pci_bus_id", gpu.pci_bus_id())
      ->set_skip_reason(v1::ERROR_REASON_GPU_LOST);
  return *finding;
}

// Why a GPU that the driver lists was left out. Hiding one is a choice, and no cause for a warning.
v1::Finding ExplainUnusable(const v1::Device& gpu) {
  if (!IsHidden(gpu)) return LeftOut(gpu.index(), gpu.problem_detail());
  return *Findings(gpu.index())
              .Add("gpu_hidden", "GPU {} is hidden from the daemon, and was not checked.",
                   gpu.index());
}

}  // namespace

std::vector<v1::Finding> TakeCensus(const v1::RunSpec& spec, const v1::Environment& probed,
                                    const v1::Environment& now) {
  std::vector<v1::Finding> findings;
  // A check of chosen GPUs says nothing of why others cannot be used.
  const bool of_all = std::ranges::all_of(now.other_devices(), &v1::Device::has_problem);
  for (const v1::Device& gpu : now.other_devices()) {
    const auto is_it_lost = [&](const v1::Device* seen) {
      return seen->index() == gpu.index() && IsLost(*seen);
    };
    if (IsLost(gpu)) {
      findings.push_back(ExplainMissing(gpu, std::ranges::any_of(AllDevices(probed), is_it_lost)));
    } else if (of_all && !gpu.uuid().empty()) {
      findings.push_back(ExplainUnusable(gpu));
    }
  }
  // The daemon's own count has added its GPUs by now, so any shortfall is against a user's.
  const size_t counted = std::ranges::count_if(
      AllDevices(now), [](const v1::Device* gpu) { return IsLost(*gpu) || !gpu->maybe_dead(); });
  if (now.has_gpu_count() && counted < spec.check().expect_gpus()) {
    findings.push_back(*Findings().Add(kGpuMissingCode, "The host has {}, and you expect {}.",
                                       Counted(counted, "GPU"), spec.check().expect_gpus()));
    findings.back().set_severity(v1::SEVERITY_FAILURE);
  }
  return findings;
}

}  // namespace gpuferry
