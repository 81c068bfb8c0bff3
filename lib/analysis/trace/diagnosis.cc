#include "lib/analysis/trace/diagnosis.h"

#include <algorithm>

#include "lib/analysis/trace/framework.h"
#include "lib/analysis/trace/profile.h"
#include "lib/analysis/trace/trace_findings.h"
#include "lib/model/answers.h"

namespace gpuferry::trace {
namespace {

v1::Finding AnswerFinding(const std::string& text) {
  v1::Finding answer;
  answer.set_code(std::string(kAnswerCode));
  answer.set_severity(v1::SEVERITY_INFO);
  answer.set_message(text);
  return answer;
}

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(Trace trace, const v1::ReplaySpec& asked,
                                   std::optional<uint32_t> device) {
  Diagnosis diagnosis{.profiler = ProfilerName(trace.profiler), .replay = asked};
  if (!asked.has_framework()) diagnosis.replay.set_framework(FrameworkOf(trace));
  ASSIGN_OR_RETURN(const CallSequence sequence,
                   SequenceOf(trace, device, diagnosis.replay.framework()));
  const Steps steps = FindSteps(trace, sequence);
  *diagnosis.replay.mutable_profile() = ProfileOf(trace, sequence, steps);
  const SiteFinder sites(trace);
  ExplainTrace(trace, sequence, steps, BreakDown(trace, sequence, steps.all, sites), diagnosis);
  return diagnosis;
}

v1::Run OfflineRun(const Diagnosis& diagnosis) {
  v1::Run run;
  run.set_id("offline");
  run.set_state(v1::RUN_STATE_SUCCEEDED);
  run.set_imported_from(diagnosis.profiler);
  *run.mutable_spec()->mutable_replay() = diagnosis.replay;
  run.mutable_findings()->Assign(diagnosis.findings.begin(), diagnosis.findings.end());
  std::vector<std::string> sentences = {diagnosis.verdict};
  if (diagnosis.copies_matter) sentences.emplace_back("A replay would measure each fix.");
  *run.add_findings() = AnswerFinding(AnswerText(sentences, WarningsInWords(run)));
  return run;
}

void AddDiagnosis(const Diagnosis& diagnosis, v1::Run& replay) {
  // What to change comes first, then why, and then the rest of the replay's own.
  std::vector<v1::Finding> findings(replay.findings().begin(), replay.findings().end());
  const auto rest = std::ranges::stable_partition(findings, [&](const v1::Finding& finding) {
    return diagnosis.copies_matter && finding.code() == "fix";
  });
  findings.insert(rest.begin(), diagnosis.findings.begin(), diagnosis.findings.end());
  const auto answer = std::ranges::find(findings, kAnswerCode, &v1::Finding::code);
  if (answer != findings.end()) answer->set_message(diagnosis.verdict + " " + answer->message());
  replay.mutable_findings()->Assign(findings.begin(), findings.end());
}

}  // namespace gpuferry::trace
