#include "lib/model/cases.h"
#include "server/experiments/overlap/findings.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

Answer AgainstSerial(const SizeResults& size) {
  const v1::Measurement* serial = size.pinned != nullptr ? size.pinned : size.pageable;
  if (serial == nullptr) return {};
  Answer answer{.values = {{"serial_seconds", serial->median_seconds()}}};
  std::vector<std::string> gains;
  const auto add = [&](const std::string& key, const std::string& name, const v1::Measurement* m) {
    gains.push_back(fmt::format("{} is {}", name, SpeedInWords(m, serial)));
    if (gains.size() == 1)
      gains[0] += fmt::format(" as serial {} copies", NameOf(serial->strategy()));
    answer.values[key + "_speedup"] = Speedup(m, serial);
  };
  const v1::Measurement* tuned = size.tuning.With(v1::TUNING_CONFIRMED).Fastest();
  if (tuned != nullptr) {
    add("tuned", "The best setting, " + SettingOf(*tuned) + ",", tuned);
  } else if (serial->chunked()) {
    const v1::Measurement& m = size.Advised();
    if (m.has_streams()) add("pipeline", "Using " + SettingOf(m), &m);
    if (!m.has_streams() && size.pipeline != nullptr)
      add("pipeline", "At best, overlap", size.pipeline);
  } else {
    if (size.pipeline != nullptr) add("pipeline", "Overlapping copies with kernels", size.pipeline);
    if (size.mapped != nullptr)
      add("mapped", gains.empty() ? "Zero-copy" : "zero-copy", size.mapped);
  }
  if (gains.empty()) return answer;
  answer.sentences.push_back(gains[0] + (gains.size() > 1 ? ", and " + gains[1] : "") + ".");
  const auto beaten = [&](const auto* m) { return m == nullptr || IsClearlyFaster(size.best, m); };
  if (beaten(serial) && beaten(size.pipeline) && beaten(size.mapped) && beaten(tuned))
    answer.sentences.push_back(fmt::format("The fastest is {}.", NameOf(size.best->strategy())));
  return answer;
}

}  // namespace

Answer AnswerOverlap(const GpuOutcome& gpu) {
  const std::vector<SizeResults> sizes = EachSize(gpu.results);
  const SizeResults& first = sizes.front();
  Answer answer = AgainstSerial(first);
  if (const v1::Measurement* unpinned = first.unpinned.Fastest(); unpinned != nullptr) {
    const double speedup = answer.values["unpinned_speedup"] = Speedup(unpinned, first.pageable);
    answer.sentences.push_back(
        IsClearlyFaster(unpinned, first.pageable)
            ? fmt::format("Without pinning, streams are {} as serial copies.",
                          SpeedInWords(speedup))
            : "Without pinning, streams gain nothing.");
  }
  if (!answer.sentences.empty() && sizes.size() > 1 && !gpu.spec.has_recipe() &&
      first.best != nullptr)
    answer.sentences.push_back(fmt::format("That is for {}.", JobsOf(*first.best)));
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
