#include "server/experiments/topology/findings.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <set>

#include "lib/model/cases.h"
#include "lib/model/gpu_list.h"

namespace gpuferry {
namespace {

// Of the rate alone, and of the rate through the host.
constexpr double kSharedBelow = 0.85;
constexpr double kSlowPairBelow = 0.7;

// By GPU, the other GPUs that it has something in common with.
using Partners = std::map<uint32_t, std::set<uint32_t>>;

bool IsSlowed(const v1::Measurement& copy, const v1::Measurement& alone) {
  return copy.bytes_per_second() < kSharedBelow * alone.bytes_per_second();
}

struct Relations {
  // Adds what one GPU's results show.
  void Add(const Results& gpu) {
    const Results sends = gpu.With(v1::DIRECTION_H2D);
    for (const v1::Measurement* pair : sends.Where(&v1::Measurement::has_peer_gpu)) {
      if (IsSlowed(*pair, sends.front())) sharers[pair->gpu()].insert(pair->peer_gpu());
    }
    for (const v1::Measurement* copy : gpu.Where(&v1::Measurement::peer_access))
      peers[copy->gpu()].insert(copy->peer_gpu());
  }

  // Those that share a bottleneck, and those that have peer access.
  Partners sharers;
  Partners peers;
};

// "0-1, 2-3 and (4,6)". Empty unless the GPUs fall into groups within which all are partners.
std::string GroupsInWords(const Partners& partners) {
  std::map<std::set<uint32_t>, size_t> members;
  for (auto [gpu, group] : partners) {
    group.insert(gpu);
    ++members[group];
  }
  std::vector<std::string> groups;
  for (const auto& [group, count] : members) {
    if (count != group.size()) return "";
    const bool one_range = *group.rbegin() - *group.begin() + 1 == count;
    groups.push_back(one_range ? GpuRanges(group) : "(" + GpuRanges(group) + ")");
  }
  return ListInWords(groups);
}

void ExplainSharing(const Results& sends, uint32_t gpu, Partners sharers, Findings& findings) {
  const v1::Measurement& alone = sends.front();
  const v1::Measurement* together = sends.First(&v1::Measurement::all_at_once);
  if (together == nullptr) {
    findings.Add(
        "single_gpu",
        "GPU {} receives {} from the host. One GPU has no sharing or peer copy to measure.", gpu,
        RateOf(alone));
    return;
  }
  const bool slowed = IsSlowed(*together, alone);
  const std::string groups = GroupsInWords(sharers);
  const std::set<uint32_t>& partners = sharers[gpu];
  std::string outcome = "it shares no bottleneck";
  if (!partners.empty()) {
    outcome = groups.empty() ? "it shares a bottleneck with " + GpusInWords(partners)
                             : "there is a bottleneck within GPUs " + groups;
  } else if (slowed) {
    outcome = "no single GPU slows it, so the limit is the host's memory or a link that all share";
  } else if (alone.bytes() < kLinkFillingBytes) {
    outcome = fmt::format("copies of {} may be too small to show a shared bottleneck",
                          FormatBytes(alone.bytes()));
  }
  findings
      .Add(slowed || !partners.empty() ? "shared_bottleneck" : "independent_link",
           "GPU {} receives {} alone and {} while all are copying: {}.", gpu, RateOf(alone),
           RateOf(*together), outcome)
      .AdviseIf(!partners.empty(), "Spread transfer-heavy jobs over GPUs that do not share.")
      .Subject("shared_with", absl::StrJoin(partners, ","))
      .Value("alone_bytes_per_second", alone.bytes_per_second())
      .Value("together_bytes_per_second", together->bytes_per_second());
}

void ExplainNodes(const Results& nodes, uint32_t gpu, Findings& findings) {
  if (nodes.empty()) return;
  const v1::Measurement* best = nodes.HighestRate();
  const v1::Measurement* worst = std::ranges::min(nodes, {}, &v1::Measurement::bytes_per_second);
  if (IsClearlyFaster(best, worst)) {
    findings
        .Add("numa_effect", "GPU {} receives {} from NUMA node {}, and only {} from node {}.", gpu,
             RateOf(*best), best->numa_node(), RateOf(*worst), worst->numa_node())
        .Advise(fmt::format("Run its jobs under numactl --cpunodebind={0} --membind={0}.",
                            best->numa_node()))
        .Subject(*best, {"numa_node"})
        .Value("slowdown", Speedup(best, worst));
  } else if (DifferWithinNoise(best, worst)) {
    findings.Add("numa_even",
                 "GPU {} receives {} to {} from the NUMA nodes, which is within the noise.", gpu,
                 RateOf(*worst), RateOf(*best));
  } else {
    findings.Add("numa_even", "GPU {} is about as fast from every NUMA node, with copies of {}.",
                 gpu, FormatBytes(best->bytes()));
  }
}

void ExplainPeers(const Results& copies, uint32_t gpu, Partners peers, Findings& findings) {
  const v1::Measurement* direct = copies.Where(&v1::Measurement::peer_access).HighestRate();
  const v1::Measurement* through_host = copies.Except(&v1::Measurement::peer_access).HighestRate();
  if (through_host == nullptr) return;
  const std::string groups = GroupsInWords(peers);
  std::string reach = "to no other GPU";
  if (direct != nullptr) {
    reach = groups.empty() ? "to " + GpusInWords(peers[gpu]) : "within its group (" + groups + ")";
    reach += ", at up to " + RateOf(*direct);
  }
  findings
      .Add("peer_copies", "GPU {} has peer access {}; without it, copies reach {}.", gpu, reach,
           RateOf(*through_host))
      .AdviseIf(IsClearlyFaster(direct, through_host),
                "Call cudaDeviceEnablePeerAccess for those pairs.")
      .Subject("peers", absl::StrJoin(peers[gpu], ","))
      .Value("through_host_bytes_per_second", through_host->bytes_per_second())
      .Value("best_bytes_per_second", copies.HighestRate()->bytes_per_second());
}

// `direct` may have failed, and so have no figures.
void ExplainBadPair(const v1::Measurement& direct, const Results& copies, Findings& findings) {
  const std::string advice =
      "Boot with iommu=pt or with the IOMMU off, and turn ACS off on the PCIe switches. Until "
      "then, leave peer access off, as NCCL_P2P_DISABLE=1 does.";
  const v1::Measurement* through_host =
      copies.Like(direct, {"peer_gpu"}).First(std::not_fn(&v1::Measurement::peer_access));
  if (through_host == nullptr) return;
  if (direct.status() == v1::MEASUREMENT_STATUS_FAILED) {
    findings
        .Add("peer_wrong_data",
             "GPU {} loses data in direct copies to GPU {}, but not in copies through the host. A "
             "translating IOMMU or PCIe ACS causes that.",
             direct.gpu(), direct.peer_gpu())
        .Advise(advice)
        .Subject(direct, {"peer_gpu"})
        ->set_severity(v1::SEVERITY_FAILURE);
  } else if (IsMeasured(direct) && IsClearlyFaster(through_host, &direct) &&
             direct.bytes_per_second() < kSlowPairBelow * through_host->bytes_per_second()) {
    findings
        .Warn("peer_slow",
              "GPU {} copies to GPU {} at {} directly, and at {} through the host. ACS or an IOMMU "
              "may be sending that traffic through the CPU.",
              direct.gpu(), direct.peer_gpu(), RateOf(direct), RateOf(*through_host))
        .Advise(advice)
        .Subject(direct, {"peer_gpu"})
        .Value("bytes_per_second", direct.bytes_per_second());
  }
}

// The values of that name in all the run's findings.
std::set<double> ValuesNamed(const v1::Run& run, const std::string& name) {
  std::set<double> values;
  for (const v1::Finding& finding : run.findings()) {
    if (finding.values().contains(name)) values.insert(finding.values().at(name));
  }
  return values;
}

std::string RateRangeInWords(const std::set<double>& rates) {
  const std::string low = FormatNumber(*rates.begin() / 1e9);
  const std::string high = FormatNumber(*rates.rbegin() / 1e9);
  return (low == high ? low : low + "-" + high) + " GB/s";
}

void AnswerSharing(const v1::Run& run, const Partners& sharers, Answer& answer) {
  const std::set<double> alone = ValuesNamed(run, "alone_bytes_per_second");
  const std::set<double> together = ValuesNamed(run, "together_bytes_per_second");
  if (alone.empty()) return;
  std::set<uint32_t> slowed;
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == "shared_bottleneck") slowed.insert(finding.gpu());
  }
  std::string what = run.spec().topology().size() < kLinkFillingBytes
                         ? "Copies this small may hide a shared bottleneck"
                         : "No GPU slows another";
  if (!slowed.empty()) {
    const std::string groups = GroupsInWords(sharers);
    what = groups.empty() ? fmt::format("Other GPUs' copies slow {}", GpusInWords(slowed))
                          : fmt::format("GPUs {} share bandwidth", groups);
  }
  answer.sentences.push_back(fmt::format("{}: a GPU receives {} alone, and {} with all copying.",
                                         what, RateRangeInWords(alone),
                                         RateRangeInWords(together)));
  answer.values["min_alone_bytes_per_second"] = *alone.begin();
  answer.values["min_together_bytes_per_second"] = *together.begin();
}

}  // namespace

void ExplainTopology(const Evidence& evidence, Findings& findings) {
  const uint32_t gpu = evidence.gpu.device.index();
  const Results sends = evidence.results().With(v1::DIRECTION_H2D);
  const Results to_peers = evidence.results().Where(&v1::Measurement::has_peer_access);
  if (sends.empty()) return;
  // A finding names every group, so that it reads the same for each GPU and is said once.
  Relations relations;
  for (const GpuResults& each : evidence.all) relations.Add(Results(each.measurements));
  ExplainSharing(sends, gpu, relations.sharers, findings);
  ExplainNodes(sends.Where(&v1::Measurement::has_numa_node), gpu, findings);
  ExplainPeers(to_peers, gpu, relations.peers, findings);
  for (const v1::Measurement& copy : evidence.gpu.measurements) {
    if (copy.peer_access()) ExplainBadPair(copy, to_peers, findings);
  }
}

Answer AnswerTopology(const v1::Run& run) {
  const std::vector<Results> gpus = Results(run).GroupedBy({"gpu"});
  Relations relations;
  for (const Results& gpu : gpus) relations.Add(gpu);
  Answer answer;
  AnswerSharing(run, relations.sharers, answer);
  if (gpus.size() == 1) {
    const v1::Measurement& alone = gpus[0].front();
    answer.sentences.push_back(fmt::format(
        "GPU {} receives {} from pinned memory. There is no other GPU to share with or copy to.",
        alone.gpu(), RateOf(alone)));
    answer.values["min_alone_bytes_per_second"] = alone.bytes_per_second();
  }
  if (const std::set<double> far = ValuesNamed(run, "slowdown"); !far.empty()) {
    const double slowdown = answer.values["max_numa_slowdown"] = *far.rbegin();
    answer.sentences.push_back("A far NUMA node is up to " + SpeedInWords(1 / slowdown) + ".");
  }
  if (gpus.size() > 1) {
    size_t directions = 0;
    for (const auto& [gpu, reached] : relations.peers) directions += reached.size();
    const size_t pairs = directions / 2;
    answer.values["peer_pairs"] = static_cast<double>(pairs);
    answer.sentences.push_back(fmt::format("Peer access: {} of {}.", pairs,
                                           Counted(gpus.size() * (gpus.size() - 1) / 2, "pair")));
  }
  answer.sentences = {AnswerText(answer.sentences, WarningsInWords(run))};
  return answer;
}

}  // namespace gpuferry
