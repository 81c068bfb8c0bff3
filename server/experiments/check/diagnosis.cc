#include "server/experiments/check/diagnosis.h"

#include "lib/model/gpu_list.h"

namespace gpuferry {
namespace {

// A quiet host's copy rate wanders by a tenth, and busy memory halves it.
constexpr double kBusyMemoryBelow = 0.7;
// The standard copy is suspect below this share of a copy from another node, or by a kernel.
constexpr double kClearlySlowerBelow = 0.85;
// The least share of its speed that other GPUs leave a GPU, where the path or their work is hidden.
constexpr double kShareOfUnseenHop = 0.2;
// The least share of the link that an unseen process is taken to leave.
constexpr double kShareBesideUnseenProcess = 0.4;

// The host's copy rate as a share of the usual, if that is low.
std::optional<double> SlowHostCopy(const v1::Device& device, const v1::UsualLevel* usual) {
  if (usual == nullptr || !usual->has_host_copy_bytes_per_second() ||
      !device.diagnostics().has_host_copy_bytes_per_second()) {
    return std::nullopt;
  }
  const double share =
      device.diagnostics().host_copy_bytes_per_second() / usual->host_copy_bytes_per_second();
  return share < kBusyMemoryBelow ? std::optional(share) : std::nullopt;
}

// Empty unless most of them were busy.
std::string BusyCpus(const v1::Diagnostics& seen) {
  if (!seen.has_busy_cpus() || seen.busy_cpus() < std::max(2.0, 0.6 * seen.host_cpus())) return "";
  return fmt::format("other processes kept {:.0f} of the host's {} CPUs busy", seen.busy_cpus(),
                     seen.host_cpus());
}

}  // namespace

std::optional<Contention> FindContention(const v1::Device& device, const v1::UsualLevel* usual) {
  const v1::Diagnostics& seen = device.diagnostics();
  if (device.occupancy() == v1::OCCUPANCY_BUSY) {
    return Contention{
        {v1::CAUSE_OTHER_PROCESS,
         "another process was using the GPU, so these figures say nothing about the machine",
         "Check again when the GPU is free."},
        0};
  }
  const std::string quiet_host =
      "Check again when the host is quiet. If it is quiet already, look at its DIMMs, or for "
      "another tenant.";
  if (const std::optional<double> share = SlowHostCopy(device, usual)) {
    return Contention{{v1::CAUSE_HOST_MEMORY_BUSY,
                       "the host's memory is busy, so the GPU may not be at fault", quiet_host},
                      *share};
  }
  // Without a usual rate for the host's copies, the CPUs' load is the only sign.
  if ((usual == nullptr || !usual->has_host_copy_bytes_per_second()) && !BusyCpus(seen).empty()) {
    return Contention{
        {v1::CAUSE_HOST_MEMORY_BUSY,
         "other processes may be keeping the host's memory busy, so the GPU may not be at fault",
         quiet_host},
        kBusyMemoryBelow};
  }
  const bool busy = !seen.busy_neighbours().empty();
  if (const auto& gpus = busy ? seen.busy_neighbours() : seen.hidden_neighbours(); !gpus.empty()) {
    const bool known = device.path_visibility() == v1::PATH_VISIBILITY_COMPLETE;
    return Contention{
        {v1::CAUSE_SHARED_LINK_BUSY,
         fmt::format(
             "it {} a PCIe hop with {}, which {}", known ? "shares" : "may share",
             GpusInWords({gpus.begin(), gpus.end()}),
             busy ? "another process is using" : "may be in use where the daemon cannot see"),
         busy ? "Check again when the whole host is free."
              : "Check again from where every GPU is visible."},
        known && busy ? 0 : kShareOfUnseenHop,
        busy};
  }
  if (device.occupancy() != v1::OCCUPANCY_UNKNOWN) return std::nullopt;
  return Contention{{v1::CAUSE_OTHER_PROCESS, "it is unknown whether another process was using it",
                     "Check again from where NVML lists the GPU's processes."},
                    kShareBesideUnseenProcess,
                    /*seen=*/false};
}

std::optional<LikelyCause> FindWrongNode(const Evidence& evidence, const Figures& figures) {
  const v1::Measurement* node = evidence.results()
                                    .With(v1::DIRECTION_H2D)
                                    .Where(&v1::Measurement::has_numa_node)
                                    .HighestRate();
  if (node == nullptr || figures.pinned.h2d >= kClearlySlowerBelow * node->bytes_per_second())
    return std::nullopt;
  return LikelyCause{
      v1::CAUSE_WRONG_NUMA_NODE,
      fmt::format("the memory is on the wrong NUMA node, as node {} gives {}", node->numa_node(),
                  RateOf(*node)),
      fmt::format("Run GPU jobs under numactl --cpunodebind={0} --membind={0}, and let "
                  "their cpuset include that node.",
                  node->numa_node())};
}

std::optional<LikelyCause> FindSlowCopyEngine(const v1::Device& device, const Figures& figures) {
  const double by_kernel = device.diagnostics().kernel_copy_bytes_per_second();
  if (figures.best_pinned.lower() >= kClearlySlowerBelow * by_kernel) return std::nullopt;
  return LikelyCause{v1::CAUSE_COPY_ENGINE_SLOW,
                     fmt::format("its copy engine is slow, as a kernel moves {} over the same link",
                                 FormatRate(by_kernel)),
                     "Reset the GPU or reboot, and look for Xid errors in dmesg."};
}

std::vector<std::string> Suspects(const v1::Device& device) {
  std::vector<std::string> suspects;
  if (device.iommu_type().starts_with("DMA"))
    suspects.emplace_back("the IOMMU translates every address (iommu=pt stops that)");
  if (device.aspm_l1())
    suspects.emplace_back("the link may enter L1 to save power (pcie_aspm=off stops that)");
  if (const std::string cpus = BusyCpus(device.diagnostics()); !cpus.empty())
    suspects.push_back(cpus);
  return suspects;
}

LikelyCause WithSuspectSetting(LikelyCause cause, const v1::Device& device) {
  const bool trained_down = cause.cause == v1::CAUSE_LINK_TRAINED_DOWN;
  // A loss against the GPU's own past, or against siblings with the same settings, is not theirs.
  const bool always_slow = cause.cause == v1::CAUSE_UNKNOWN;
  const bool has_all_lanes =
      device.link().width() >=
      (device.path().empty() ? device.max_link().width() : device.path(0).max_link().width());
  const auto suspect = [&](v1::Setting setting, std::string advice) {
    cause.suspect = setting;
    cause.advice = std::move(advice);
    return cause;
  };
  if (device.wsl() && (trained_down || always_slow || cause.cause == v1::CAUSE_PATH_HIDDEN)) {
    return suspect(v1::SETTING_WSL,
                   "WSL2 slows copies, and Windows manages the link's power. Check "
                   "again without WSL2 before you suspect the card.");
  }
  if (always_slow && device.iommu_type().starts_with("DMA"))
    return suspect(v1::SETTING_IOMMU, "Boot with iommu=pt, and check again.");
  if (device.aspm_l1() && (always_slow || (trained_down && has_all_lanes))) {
    return suspect(v1::SETTING_ASPM,
                   "Power saving may be holding the link back. Boot with "
                   "pcie_aspm=off, and check again.");
  }
  return cause;
}

void ExplainHostLoad(const v1::Device& device, const v1::UsualLevel* usual, Findings& findings) {
  const v1::Diagnostics& seen = device.diagnostics();
  const std::string cpus = BusyCpus(seen);
  if (SlowHostCopy(device, usual)) {
    findings
        .Add("host_memory_busy",
             "The host's memory is busy: a CPU thread copies {} in it, against a usual {}{}.",
             FormatRate(seen.host_copy_bytes_per_second()),
             FormatRate(usual->host_copy_bytes_per_second()), cpus.empty() ? "" : ", and " + cpus)
        .Value("host_copy_bytes_per_second", seen.host_copy_bytes_per_second())
        .Value("usual_host_copy_bytes_per_second", usual->host_copy_bytes_per_second());
  } else if (!cpus.empty()) {
    findings.Add("host_cpus_busy", "{}. That may have lowered these figures.", cpus)
        .Value("busy_cpus", seen.busy_cpus());
  }
}

}  // namespace gpuferry
