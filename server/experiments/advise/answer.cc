#include "lib/model/cases.h"
#include "lib/model/run.h"
#include "server/experiments/advise/findings.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

const v1::Measurement* CaseOf(const v1::Finding& finding, const Results& results) {
  return results.First([&](const v1::Measurement& m) {
    return std::ranges::all_of(finding.subject(), [&](const auto& field) {
      return FieldText(m, field.first) == field.second;
    });
  });
}

Answer AnswerOneGpu(const GpuOutcome& gpu) {
  const v1::Finding* advice = gpu.First("advice");
  if (advice == nullptr) return {};
  const v1::AdviseSpec& spec = gpu.spec.advise();
  const v1::Measurement& chosen = *CaseOf(*advice, gpu.results);
  Answer answer{.values = {advice->values().begin(), advice->values().end()}};
  answer.sentences.push_back(
      chosen.strategy() ==
              (spec.memory() == v1::MEMORY_PINNED ? v1::STRATEGY_PINNED : v1::STRATEGY_PAGEABLE)
          ? fmt::format("Keep plain copies from {} memory: {} a run, which nothing clearly beats "
                        "over {}.",
                        NameOf(spec.memory()), TimeOf(chosen), Counted(spec.repeats(), "run"))
          : fmt::format("Use {}: {} a run. Over {}, with set-up, that is {} plain {} copies.",
                        SettingOf(chosen), TimeOf(chosen), Counted(spec.repeats(), "run"),
                        GainInWords(ValueOf(*advice, "speedup")), NameOf(spec.memory())));
  if (const v1::Finding* later = gpu.First("break_even_repeats")) {
    const double runs = answer.values["break_even_repeats"] = ValueOf(*later, "repeats");
    answer.sentences.push_back(fmt::format("From {:.0f} runs on the same buffers, {} is better.",
                                           runs, SubjectOf(*later, "strategy")));
  }
  return answer;
}

}  // namespace

Answer AnswerAdvice(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
