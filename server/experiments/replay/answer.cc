#include <algorithm>
#include <cmath>

#include "lib/model/fixes.h"
#include "lib/model/run.h"
#include "server/experiments/replay/findings.h"

namespace gpuferry {
namespace {

v1::Fix FixOf(const v1::Finding& finding) { return *ParseName<v1::Fix>(SubjectOf(finding, "fix")); }

std::string TimeIn(const v1::Finding& finding, const std::string& name) {
  return FormatSeconds(ValueOf(finding, name));
}

Answer AnswerAboutFixes(const GpuOutcome& gpu) {
  const v1::ReplaySpec& spec = gpu.spec.replay();
  const std::string pass = PassOf(spec.profile());
  const auto from = [](const v1::Finding& finding, std::string sentence) {
    return Answer{{std::move(sentence)}, {finding.values().begin(), finding.values().end()}};
  };
  if (const v1::Finding* miss = gpu.First("replay_mismatch")) {
    return from(*miss, fmt::format("The replay takes {} a {} and the recording {}, so no gain is "
                                   "promised.",
                                   TimeIn(*miss, "replayed_seconds"), pass,
                                   TimeIn(*miss, "recorded_seconds")));
  }
  if (const v1::Finding* none = gpu.First("nothing_to_gain")) {
    const double repaid = ValueOf(*none, "break_even_steps");
    return from(*none,
                std::isnan(repaid)
                    ? fmt::format("There is nothing to gain from these fixes: a {} takes {}.", pass,
                                  TimeIn(*none, "unchanged_seconds"))
                    : fmt::format("Pinning gains nothing in one pass, and pays from {:.0f} passes.",
                                  std::max(repaid, 2.0)));
  }
  const std::vector<const v1::Finding*> fixes = gpu.All({"fix"});
  if (fixes.empty()) return {};
  const v1::Finding& first = *fixes.front();
  Answer answer =
      from(first, fmt::format("{}: {}{} a {} in place of {}.", CommandOf(spec, FixOf(first)),
                              IsUpperBound(FixOf(first)) ? "at best " : "",
                              TimeIn(first, "seconds"), pass, TimeIn(first, "unchanged_seconds")));
  if (fixes.size() > 1) {
    answer.sentences.push_back(fmt::format("{}: at best {}.", CommandOf(spec, FixOf(*fixes[1])),
                                           TimeIn(*fixes[1], "seconds")));
  }
  return answer;
}

Answer AnswerOneGpu(const GpuOutcome& gpu) {
  Answer answer = AnswerAboutFixes(gpu);
  if (const v1::Finding* link = gpu.First("other_link")) {
    answer.sentences.insert(
        answer.sentences.begin(),
        fmt::format("On this link, the recorded {} would be {}.", TimeIn(*link, "recorded_seconds"),
                    TimeIn(*link, "replayed_seconds")));
  }
  return answer;
}

}  // namespace

Answer AnswerReplay(const v1::Run& run) { return AnswerForEachGpu(run, AnswerOneGpu); }

}  // namespace gpuferry
