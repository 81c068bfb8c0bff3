#include "lib/model/run.h"
#include "server/experiments/file/findings.h"

namespace gpuferry {
namespace {

Answer AnswerOneGpu(const GpuOutcome& gpu) {
  const v1::Finding* best = gpu.First("best_strategy");
  if (best == nullptr) return {};
  const v1::Measurement& timed = *gpu.results.First(&v1::Measurement::has_iterations);
  // The advice goes on, after a semicolon, to what the strategy costs in memory.
  const std::string how = best->advice().substr(0, best->advice().find(';'));
  Answer answer{
      {fmt::format("For {} over {}, {} is fastest: {} with its set-up.",
                   Counted(timed.iterations(), "pass"), FormatBytes(timed.bytes()),
                   SubjectOf(*best, "strategy"), FormatSeconds(ValueOf(*best, "seconds"))),
       how + "."},
      {{"seconds", ValueOf(*best, "seconds")}}};
  if (const v1::Finding* later = gpu.First("pass_crossover")) {
    const double passes = answer.values["crossover_passes"] = ValueOf(*later, "passes");
    answer.sentences.push_back(fmt::format("From about {:.0f} passes, {} is faster.", passes,
                                           SubjectOf(*later, "strategy")));
  }
  return answer;
}

}  // namespace

Answer AnswerFile(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
