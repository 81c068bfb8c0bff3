#include "common/model/run.h"
#include "server/experiments/transfer/findings.h"

namespace gpuferry {
namespace {

std::string WayOf(const v1::Finding& finding) {
  v1::Measurement copy;
  copy.set_direction(
      ParseName<v1::Direction>(SubjectOf(finding, "direction")).value_or(v1::DIRECTION_H2D));
  return DirectionInWords(copy);
}

void AddPeaks(const GpuOutcome& gpu, Answer& answer) {
  std::vector<std::string> peaks;
  for (const v1::Finding* peak : gpu.All({"peak_bandwidth"})) {
    const double rate = ValueOf(*peak, "bytes_per_second");
    peaks.push_back(fmt::format("{} {}", FormatRate(rate), WayOf(*peak)));
    answer.values["peak_" + SubjectOf(*peak, "direction") + "_bytes_per_second"] = rate;
  }
  if (!peaks.empty()) answer.sentences.push_back("Bandwidth peaks at " + ListInWords(peaks) + ".");
}

// In the first direction that has both kinds of memory.
void AddPinning(const GpuOutcome& gpu, Answer& answer) {
  const v1::Finding* gain = gpu.First("pinning_gain");
  if (gain == nullptr) return;
  const auto largest = static_cast<uint64_t>(ValueOf(*gain, "bytes"));
  const double speedup = answer.values["pinning_speedup"] = ValueOf(*gain, "speedup");
  std::vector<std::string> wins;
  for (const v1::Finding* finding : gpu.All({"crossover", "no_crossover"})) {
    if (WayOf(*finding) != WayOf(*gain)) continue;
    const std::string call = SubjectOf(*finding, "call");
    std::string from = "not reliably";
    if (finding->code() == "crossover") {
      const double bytes = answer.values["crossover_" + call + "_bytes"] =
          ValueOf(*finding, "bytes");
      from = static_cast<uint64_t>(bytes) == gpu.results.front().bytes()
                 ? "at every size"
                 : "from " + FormatBytes(static_cast<uint64_t>(bytes));
    }
    wins.push_back(gpu.spec.transfer().calls_size() > 1 ? fmt::format("{} for {} calls", from, call)
                                                        : from);
  }
  if (wins.empty() || wins == std::vector<std::string>{"not reliably"}) {
    answer.sentences.push_back(fmt::format("At {} {}, pinned memory is {} pageable.",
                                           FormatBytes(largest), WayOf(*gain),
                                           RatioInWords(1, speedup)));
    return;
  }
  answer.sentences.push_back(
      fmt::format("Copying {}, pinned memory beats pageable {}.", WayOf(*gain), ListInWords(wins)));
  answer.sentences.push_back(
      fmt::format("At {} it is {}.", FormatBytes(largest), TimesInWords(1, speedup)));
}

Answer AnswerOneGpu(const GpuOutcome& gpu) {
  Answer answer;
  if (const v1::Finding* streams = gpu.First("streams_needed")) {
    answer.sentences.push_back(streams->message());
    answer.values["streams"] = ValueOf(*streams, "streams");
  }
  if (const v1::Finding* fresh = gpu.First("fresh_pages")) {
    answer.sentences.push_back(fresh->message());
    answer.values["fresh_bytes_per_second"] = ValueOf(*fresh, "bytes_per_second");
  }
  // Someone who compares kinds of call is asking where pinning starts to pay, and not for the peak.
  const bool pinning_first = gpu.spec.transfer().calls_size() > 1;
  if (pinning_first) AddPinning(gpu, answer);
  AddPeaks(gpu, answer);
  if (const v1::Finding* staging = gpu.First("staging_gain")) {
    const double speedup = answer.values["staging_speedup"] = ValueOf(*staging, "speedup");
    answer.sentences.push_back(fmt::format("For pageable memory {}, staging is {} cudaMemcpy.",
                                           WayOf(*staging), RatioInWords(1, speedup)));
  }
  if (!pinning_first) AddPinning(gpu, answer);
  if (const v1::Finding* duplex = gpu.First("duplex_bandwidth")) {
    answer.sentences.push_back(duplex->message());
    for (const auto& [name, value] : duplex->values()) answer.values["duplex_" + name] = value;
  }
  return answer;
}

}  // namespace

Answer AnswerTransfer(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
