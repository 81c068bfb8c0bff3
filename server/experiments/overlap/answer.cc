#include "server/experiments/overlap/findings.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

Answer AgainstSerial(const SizeResults& size) {
  const v1::Measurement* serial =
      size.pinned ? size.pinned : size.results.Of(v1::STRATEGY_PAGEABLE);
  if (serial == nullptr) return {};
  Answer answer{.values = {{"serial_seconds", serial->median_seconds()}}};
  std::vector<std::string> gains;
  const auto add = [&](const std::string& key, const std::string& name, const v1::Measurement* m) {
    gains.push_back(name + " is " + SpeedInWords(m, serial));
    answer.values[key + "_speedup"] = Speedup(m, serial);
  };
  const v1::Measurement* tuned = size.tuning.With(v1::TUNING_CONFIRMED).Fastest();
  if (tuned != nullptr) {
    add("tuned", "the best setting (" + SettingOf(*tuned) + ")", tuned);
  } else {
    if (size.pipeline != nullptr)
      add("pipeline", "overlap (" + NameOf(size.pipeline->strategy()) + ")", size.pipeline);
    if (size.mapped != nullptr) add("mapped", "zero-copy (mapped)", size.mapped);
  }
  if (gains.empty()) return {};
  answer.sentences.push_back(fmt::format("Against serial {} copies ({} for {}), {}.",
                                         NameOf(serial->strategy()), TimeOf(*serial),
                                         JobsOf(*serial), ListInWords(gains)));
  const auto beaten = [&](const auto* m) { return m == nullptr || IsClearlyFaster(size.best, m); };
  if (beaten(serial) && beaten(size.pipeline) && beaten(size.mapped) && beaten(tuned))
    answer.sentences.push_back(fmt::format("The fastest is {}.", NameOf(size.best->strategy())));
  return answer;
}

}  // namespace

Answer AnswerOverlap(const GpuOutcome& gpu) {
  Answer answer = AgainstSerial(EachSize(gpu.results).front());
  // Someone who gives a list of counts is asking how many are needed.
  for (const std::string count : {"jobs", "streams"}) {
    const v1::Finding* needed = gpu.First(count + "_needed");
    if (needed == nullptr) continue;
    answer.sentences.insert(answer.sentences.begin(), needed->message());
    answer.values[count] = ValueOf(*needed, count);
  }
  return answer;
}

}  // namespace gpuferry
