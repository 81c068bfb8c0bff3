#include "server/experiments/overlap/counts.h"
#include "server/experiments/overlap/findings.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

Answer AgainstSerial(const GpuOutcome& gpu) {
  const Results first_size = EachSize(gpu.results).front().Where(&v1::Measurement::has_strategy);
  const Results plain = first_size.Where([](const v1::Measurement& m) { return !m.has_tuning(); });
  const v1::Measurement* serial = plain.Of(v1::STRATEGY_PINNED);
  if (serial == nullptr) serial = plain.Of(v1::STRATEGY_PAGEABLE);
  if (serial == nullptr) return {};

  Answer answer{.values = {{"serial_seconds", serial->median_seconds()}}};
  std::vector<std::string> gains;
  const auto add = [&](const std::string& key, const std::string& name, const v1::Measurement& m) {
    gains.push_back(
        fmt::format("{} is {}", name, TimesInWords(m.median_seconds(), serial->median_seconds())));
    answer.values[key + "_speedup"] = serial->median_seconds() / m.median_seconds();
  };
  const v1::Measurement* tuned =
      first_size.Where([](const v1::Measurement& m) { return m.tuning() == v1::TUNING_CONFIRMED; })
          .Fastest();
  const v1::Measurement* pipeline = plain.Where(&v1::Measurement::has_ideal_seconds).Fastest();
  const v1::Measurement* mapped = plain.Of(v1::STRATEGY_MAPPED);
  if (tuned != nullptr) {
    add("tuned", fmt::format("the best setting ({})", SettingOf(*tuned)), *tuned);
  } else {
    if (pipeline != nullptr)
      add("pipeline", fmt::format("overlap ({})", NameOf(pipeline->strategy())), *pipeline);
    if (mapped != nullptr) add("mapped", "zero-copy (mapped)", *mapped);
  }
  if (gains.empty()) return {};
  answer.sentences.push_back(fmt::format("Against serial {} copies ({} for {}), {}.",
                                         NameOf(serial->strategy()), TimeOf(*serial),
                                         JobsOf(*serial), ListInWords(gains)));
  const v1::Measurement& best = *plain.Fastest();
  const auto beats = [&](const v1::Measurement* m) {
    return m == nullptr || IsClearlyFaster(best, *m);
  };
  if (beats(serial) && beats(pipeline) && beats(mapped) && beats(tuned))
    answer.sentences.push_back(fmt::format("The fastest is {}.", NameOf(best.strategy())));
  return answer;
}

// Someone who gives a list is asking about its curve.
Answer AnswerOneGpu(const GpuOutcome& gpu) {
  Answer answer = AgainstSerial(gpu);
  for (const std::string count : {"jobs", "streams"}) {
    const v1::Finding* needed = gpu.First(count + "_needed");
    if (needed == nullptr) continue;
    answer.sentences.insert(answer.sentences.begin(), needed->message());
    answer.values[count] = ValueOf(*needed, count);
  }
  return answer;
}

}  // namespace

Answer AnswerOverlap(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
