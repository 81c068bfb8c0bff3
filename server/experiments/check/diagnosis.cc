#include "server/experiments/check/diagnosis.h"

namespace gpuferry {
namespace {

// A quiet host's copy rate wanders by a tenth, and busy memory halves it.
constexpr double kBusyMemoryBelow = 0.7;
// Another way of copying shows a cause if the usual way reaches less than this share of it.
constexpr double kClearlySlowerBelow = 0.85;
// What busy GPUs are taken to leave of a hop that they may not share at all.
constexpr double kShareOfUnseenHop = 0.2;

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

std::string BusyMemory(const v1::Diagnostics& seen, const v1::UsualLevel& usual) {
  const std::string cpus = BusyCpus(seen);
  return fmt::format(
      "the host's memory is busy: a CPU thread copies {} in it, against a usual {}{}",
      FormatRate(seen.host_copy_bytes_per_second()),
      FormatNumber(usual.host_copy_bytes_per_second() / 1e9), cpus.empty() ? "" : ", and " + cpus);
}

}  // namespace

std::optional<Contention> FindContention(const v1::Device& device, const v1::UsualLevel* usual) {
  const v1::Diagnostics& seen = device.diagnostics();
  const std::string quiet_host =
      "Check again when the host is quiet. If it is quiet already, look at its DIMMs, or for "
      "another tenant.";
  if (const std::optional<double> share = SlowHostCopy(device, usual)) {
    return Contention{{v1::CAUSE_HOST_MEMORY_BUSY,
                       "the host's memory is busy, so this is no verdict on the GPU", quiet_host},
                      *share};
  }
  // With no usual rate to hold the host's copies against, only the CPUs' load can tell.
  if ((usual == nullptr || !usual->has_host_copy_bytes_per_second()) && !BusyCpus(seen).empty()) {
    return Contention{
        {v1::CAUSE_HOST_MEMORY_BUSY,
         "other processes may be keeping the host's memory busy, so this is no verdict on the GPU",
         quiet_host},
        kBusyMemoryBelow};
  }
  if (seen.busy_neighbours().empty()) return std::nullopt;
  std::vector<std::string> gpus;
  for (const uint32_t gpu : seen.busy_neighbours()) gpus.push_back(std::to_string(gpu));
  const bool known = device.path_visibility() == v1::PATH_VISIBILITY_COMPLETE;
  return Contention{
      {v1::CAUSE_SHARED_LINK_BUSY,
       fmt::format("it {} a PCIe hop with GPU{} {}, which another process is using",
                   known ? "shares" : "may share", gpus.size() > 1 ? "s" : "", ListInWords(gpus)),
       "Check again when the whole host is free."},
      known ? 0 : kShareOfUnseenHop};
}

std::optional<LikelyCause> FindWrongNode(const Evidence& evidence, const Figures& figures) {
  const v1::Measurement* node =
      evidence.results()
          .Where([](const v1::Measurement& m) {
            return m.has_numa_node() && m.direction() == v1::DIRECTION_H2D;
          })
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

void ExplainHostLoad(const v1::Device& device, const v1::UsualLevel* usual, Findings& findings) {
  const v1::Diagnostics& seen = device.diagnostics();
  if (SlowHostCopy(device, usual)) {
    findings.Add("host_memory_busy", BusyMemory(seen, *usual) + ".")
        .Value("host_copy_bytes_per_second", seen.host_copy_bytes_per_second())
        .Value("usual_host_copy_bytes_per_second", usual->host_copy_bytes_per_second());
  } else if (const std::string cpus = BusyCpus(seen); !cpus.empty()) {
    findings
        .Add("host_cpus_busy",
             cpus + ". If they keep the host's memory busy, these figures are lower than at rest.")
        .Value("busy_cpus", seen.busy_cpus());
  }
}

}  // namespace gpuferry
