#include <algorithm>

#include "lib/model/gpu_list.h"
#include "server/experiments/topology/findings.h"
#include "server/experiments/topology/groups.h"

namespace gpuferry {
namespace {

// One value of the findings with these codes, by GPU.
std::map<uint32_t, double> ValuesOf(const v1::Run& run, const std::set<std::string>& codes,
                                    const std::string& name) {
  std::map<uint32_t, double> values;
  for (const v1::Finding& finding : run.findings()) {
    if (codes.contains(finding.code())) values[finding.gpu()] = ValueOf(finding, name);
  }
  return values;
}

std::pair<double, double> Extremes(const std::map<uint32_t, double>& values) {
  const auto [low, high] =
      std::ranges::minmax_element(values, {}, [](auto& v) { return v.second; });
  return {low->second, high->second};
}

std::string Gigabytes(const std::map<uint32_t, double>& rates) {
  const std::string low = FormatNumber(Extremes(rates).first / 1e9);
  const std::string high = FormatNumber(Extremes(rates).second / 1e9);
  return low == high ? low : low + "-" + high;
}

void AddSharing(const v1::Run& run, const Partners& sharers, Answer& answer) {
  const std::set<std::string> codes = {"shared_bottleneck", "independent_link"};
  const auto alone = ValuesOf(run, codes, "alone_bytes_per_second");
  const auto together = ValuesOf(run, codes, "together_bytes_per_second");
  if (alone.empty()) return;
  std::set<uint32_t> slowed;
  for (const auto& [gpu, rate] : ValuesOf(run, {"shared_bottleneck"}, "")) slowed.insert(gpu);
  std::string what = run.spec().topology().size() < kLinkFillingBytes
                         ? "Copies this small may hide a shared bottleneck"
                         : "No GPU slows another";
  if (!slowed.empty()) {
    const std::string groups = GroupsInWords(sharers);
    what = groups.empty() ? fmt::format("Other GPUs' copies slow {}", GpusInWords(slowed))
                          : fmt::format("GPUs {} share bandwidth", groups);
  }
  answer.sentences.push_back(
      fmt::format("{}: {} GB/s pinned to a GPU alone, and {} with all copying.", what,
                  Gigabytes(alone), Gigabytes(together)));
  answer.values["min_alone_bytes_per_second"] = Extremes(alone).first;
  answer.values["min_together_bytes_per_second"] = Extremes(together).first;
}

}  // namespace

Answer AnswerTopology(const v1::Run& run) {
  const std::vector<Results> gpus = Results(run).GroupedBy({"gpu"});
  Partners sharers;
  Partners peers;
  for (const Results& gpu : gpus) {
    AddSharers(gpu, sharers);
    AddPeers(gpu, peers);
  }
  Answer answer;
  if (gpus.size() > 1) {
    AddSharing(run, sharers, answer);
  } else if (!gpus.empty()) {
    const v1::Measurement& alone = gpus[0].front();
    answer.sentences.push_back(fmt::format(
        "GPU {} takes {} from pinned memory, with no other GPU to share it or to copy to.",
        alone.gpu(), RateOf(alone)));
    answer.values["min_alone_bytes_per_second"] = alone.bytes_per_second();
  }
  if (const auto far = ValuesOf(run, {"numa_effect"}, "slowdown"); !far.empty()) {
    const double slowdown = answer.values["max_numa_slowdown"] = Extremes(far).second;
    answer.sentences.push_back(
        fmt::format("A far NUMA node is up to {}.", TimesInWords(slowdown, 1)));
  }
  if (gpus.size() > 1) {
    size_t directions = 0;
    for (const auto& [gpu, reached] : peers) directions += reached.size();
    const size_t pairs = directions / 2;
    answer.values["peer_pairs"] = static_cast<double>(pairs);
    answer.sentences.push_back(fmt::format("Peer access: {} of {}.", pairs,
                                           Counted(gpus.size() * (gpus.size() - 1) / 2, "pair")));
  }
  answer.sentences = {AnswerText(answer.sentences, WarningsInWords(run))};
  return answer;
}

}  // namespace gpuferry
