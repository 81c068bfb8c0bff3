#include "server/experiments/topology/findings.h"

#include <absl/strings/str_join.h>

#include "lib/model/cases.h"
#include "lib/model/gpu_list.h"
#include "server/experiments/topology/groups.h"

namespace gpuferry {
namespace {

// Of the rate through the host.
constexpr double kSlowPairBelow = 0.7;

void ExplainSharing(const Results& sends, uint32_t gpu, const Partners& sharers,
                    Findings& findings) {
  const v1::Measurement& alone = sends.front();
  const v1::Measurement* together = sends.First(&v1::Measurement::all_at_once);
  if (together == nullptr) {
    findings.Add("single_gpu", fmt::format("GPU {} takes {} from the host; with one GPU there is "
                                           "no sharing or peer copy to measure.",
                                           gpu, RateOf(alone)));
    return;
  }
  const bool slowed = IsSlowed(*together, alone);
  const std::set<uint32_t> partners =
      sharers.contains(gpu) ? sharers.at(gpu) : std::set<uint32_t>();
  std::string outcome =
      alone.bytes() < kLinkFillingBytes
          ? fmt::format("copies of {} may be too small to show a shared bottleneck",
                        FormatBytes(alone.bytes()))
          : "it shares no bottleneck";
  if (slowed)
    outcome = "no single GPU slows it, so the limit is the host's memory or a link that all share";
  if (!partners.empty()) {
    const std::string groups = GroupsInWords(sharers);
    outcome = groups.empty() ? "it shares a bottleneck with " + GpusInWords(partners)
                             : "there is a bottleneck within GPUs " + groups;
  }
  findings
      .Add(slowed || !partners.empty() ? "shared_bottleneck" : "independent_link",
           fmt::format("GPU {} takes {} alone and {} while all are copying: {}.", gpu,
                       RateOf(alone), RateOf(*together), outcome))
      .Advise(partners.empty() ? "" : "Spread transfer-heavy jobs over GPUs that do not share.")
      .Subject("shared_with", absl::StrJoin(partners, ","))
      .Value("alone_bytes_per_second", alone.bytes_per_second())
      .Value("together_bytes_per_second", together->bytes_per_second());
}

void ExplainNodes(const Results& nodes, uint32_t gpu, Findings& findings) {
  const v1::Measurement& best = *nodes.HighestRate();
  const v1::Measurement* worst = &best;
  for (const v1::Measurement* node : nodes)
    worst = node->bytes_per_second() < worst->bytes_per_second() ? node : worst;
  if (!IsClearlyFaster(best, *worst)) {
    findings.Add(
        "numa_even",
        DifferWithinNoise(best, *worst)
            ? fmt::format("GPU {} takes {} to {} from the NUMA nodes, which is within the noise.",
                          gpu, RateOf(*worst), RateOf(best))
            : fmt::format("GPU {} is about as fast from every NUMA node, with copies of {}.", gpu,
                          FormatBytes(best.bytes())));
    return;
  }
  findings
      .Add("numa_effect",
           fmt::format("GPU {} takes {} from NUMA node {}, and only {} from node {}.", gpu,
                       RateOf(best), best.numa_node(), RateOf(*worst), worst->numa_node()))
      .Advise(fmt::format("Run its jobs under numactl --cpunodebind={0} --membind={0}.",
                          best.numa_node()))
      .Subject(best, {"numa_node"})
      .Value("slowdown", worst->median_seconds() / best.median_seconds());
}

void ExplainPeers(const Results& copies, uint32_t gpu, const Partners& peers, Findings& findings) {
  const Results direct = copies.Where(&v1::Measurement::peer_access);
  const v1::Measurement* through_host =
      copies.Where([](const v1::Measurement& m) { return !m.peer_access(); }).HighestRate();
  if (through_host == nullptr) return;
  std::string with_access = "has peer access to no other GPU";
  const std::set<uint32_t> reached = peers.contains(gpu) ? peers.at(gpu) : std::set<uint32_t>();
  if (!reached.empty()) {
    const std::string groups = GroupsInWords(peers);
    with_access = fmt::format("has peer access {}, at up to {}",
                              groups.empty() ? "to " + GpusInWords(reached)
                                             : fmt::format("within its group ({})", groups),
                              RateOf(*direct.HighestRate()));
  }
  findings
      .Add("peer_copies", fmt::format("GPU {} {}; without it, copies reach {}.", gpu, with_access,
                                      RateOf(*through_host)))
      .Advise(!direct.empty() && IsClearlyFaster(*direct.HighestRate(), *through_host)
                  ? "Call cudaDeviceEnablePeerAccess for those pairs."
                  : "")
      .Subject("peers", absl::StrJoin(reached, ","))
      .Value("through_host_bytes_per_second", through_host->bytes_per_second())
      .Value("best_bytes_per_second", copies.HighestRate()->bytes_per_second());
}

void ExplainBadPairs(const Evidence& evidence, Findings& findings) {
  const uint32_t gpu = evidence.gpu.device.index();
  const std::string advice =
      "Boot with iommu=pt or with the IOMMU off, and turn ACS off on the PCIe switches. Until "
      "then, "
      "leave peer access off, as NCCL_P2P_DISABLE=1 does.";
  for (const v1::Measurement& direct : evidence.gpu.measurements) {
    if (!direct.peer_access()) continue;
    const v1::Measurement* through_host = evidence.results().First([&](const v1::Measurement& m) {
      return m.has_peer_access() && !m.peer_access() && m.peer_gpu() == direct.peer_gpu();
    });
    if (through_host == nullptr) continue;
    if (direct.status() == v1::MEASUREMENT_STATUS_FAILED) {
      findings
          .Add(
              "peer_wrong_data",
              fmt::format("GPU {} loses data in direct copies to GPU {}, and not through the host. "
                          "A translating IOMMU or PCIe ACS does that.",
                          gpu, direct.peer_gpu()),
              v1::SEVERITY_FAILURE)
          .Advise(advice)
          .Subject(direct, {"peer_gpu"});
    } else if (IsMeasured(direct) && IsClearlyFaster(*through_host, direct) &&
               direct.bytes_per_second() < kSlowPairBelow * through_host->bytes_per_second()) {
      findings
          .Warn(
              "peer_slow",
              fmt::format("GPU {} copies to GPU {} at {} directly, and at {} through the host. ACS "
                          "or an IOMMU may be sending that traffic through the CPU.",
                          gpu, direct.peer_gpu(), RateOf(direct), RateOf(*through_host)))
          .Advise(advice)
          .Subject(direct, {"peer_gpu"});
    }
  }
}

}  // namespace

void ExplainTopology(const Evidence& evidence, Findings& findings) {
  const uint32_t gpu = evidence.gpu.device.index();
  const Results results = evidence.results();
  const Results sends =
      results.Where([](const v1::Measurement& m) { return m.direction() == v1::DIRECTION_H2D; });
  if (sends.empty()) return;
  // A finding names every group, so that it reads the same for each GPU and is said once.
  Partners sharers;
  Partners peers;
  for (const GpuResults& each : evidence.all) {
    AddSharers(Results(each.measurements), sharers);
    AddPeers(Results(each.measurements), peers);
  }
  ExplainSharing(sends, gpu, sharers, findings);
  if (const Results nodes = sends.Where(&v1::Measurement::has_numa_node); !nodes.empty())
    ExplainNodes(nodes, gpu, findings);
  ExplainPeers(results.Where(&v1::Measurement::has_peer_access), gpu, peers, findings);
  ExplainBadPairs(evidence, findings);
}

}  // namespace gpuferry
