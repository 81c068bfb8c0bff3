#include "lib/model/run.h"
#include "server/experiments/transfer/findings.h"

namespace gpuferry {
namespace {

v1::Measurement CopyOf(const v1::Finding& finding) {
  v1::Measurement copy;
  copy.set_direction(
      ParseName<v1::Direction>(SubjectOf(finding, "direction")).value_or(v1::DIRECTION_H2D));
  copy.set_engine(ParseName<v1::Engine>(SubjectOf(finding, "engine")).value_or(v1::ENGINE_COPY));
  if (const auto memory = ParseName<v1::Memory>(SubjectOf(finding, "memory")); memory.ok())
    copy.set_memory(*memory);
  return copy;
}

std::string WayOf(const v1::Finding& finding) { return DirectionInWords(CopyOf(finding)); }

void AddPeaks(const GpuOutcome& gpu, Answer& answer) {
  const std::vector<const v1::Finding*> found = gpu.All({"peak_bandwidth"});
  std::vector<std::string> peaks;
  for (size_t i = 0; i < found.size(); ++i) {
    const double rate = ValueOf(*found[i], "bytes_per_second");
    answer.values["peak_" + SubjectOf(*found[i], "direction") + "_bytes_per_second"] = rate;
    peaks.push_back(fmt::format("{} {}", FormatRate(rate), WayOf(*found[i])));
    // Once for the peaks that share it.
    const std::string method = MethodInWords(CopyOf(*found[i]));
    if (i + 1 == found.size() || MethodInWords(CopyOf(*found[i + 1])) != method)
      peaks.back() += " with " + method;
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
  std::vector<std::string> by_call;
  for (const v1::Finding* finding : gpu.All({"crossover", "no_crossover"})) {
    if (WayOf(*finding) != WayOf(*gain)) continue;
    const std::string call = SubjectOf(*finding, "call");
    std::string from = "not reliably";
    if (finding->code() == "crossover") {
      const double bytes = answer.values["crossover_" + call + "_bytes"] =
          ValueOf(*finding, "bytes");
      const auto size = static_cast<uint64_t>(bytes);
      from = "from " + FormatBytes(size) + (size == gpu.results.front().bytes() ? " or less" : "");
    }
    wins.push_back(from);
    by_call.push_back(fmt::format("{} for {} calls", from, call));
  }
  const bool alike = std::ranges::adjacent_find(wins, std::not_equal_to()) == wins.end();
  if (wins.empty() || (alike && wins[0] == "not reliably")) {
    answer.sentences.push_back(fmt::format("At {} {}, pinned memory is {} pageable.",
                                           FormatBytes(largest), WayOf(*gain),
                                           RatioInWords(1, speedup)));
    return;
  }
  answer.sentences.push_back(fmt::format("Copying {}, pinned memory beats pageable {}.",
                                         WayOf(*gain), alike ? wins[0] : ListInWords(by_call)));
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
