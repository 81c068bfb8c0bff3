// What an experiment's answer is drawn from, and how the GPUs' answers become the run's.
#pragma once

#include "lib/model/answers.h"
#include "lib/model/run.h"
#include "server/experiments/core/evidence.h"

namespace gpuferry {

// One GPU's part of a finished run.
struct GpuOutcome {
  const v1::RunSpec& spec;
  Results results;
  std::vector<const v1::Finding*> findings;

  // Its findings with any of these codes, in order.
  std::vector<const v1::Finding*> All(const std::vector<std::string_view>& codes) const;
  // Null if there is none.
  const v1::Finding* First(std::string_view code) const;
};

// Says once what the GPUs answer alike, and names any that differ. A GPU for which `answer` has no
// sentence answers with its first finding. With several GPUs a value is their median, and has a
// "min_" and a "max_" beside it.
Answer AnswerForEachGpu(const v1::Run& run, Answer (*answer)(const GpuOutcome& gpu));

// The default for an experiment.
Answer AnswerWithFirstFinding(const v1::Run& run);

}  // namespace gpuferry
