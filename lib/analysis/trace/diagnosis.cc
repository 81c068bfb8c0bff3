#include "lib/analysis/trace/diagnosis.h"

#include <absl/strings/str_join.h>

#include <algorithm>

#include "lib/analysis/trace/explain.h"
#include "lib/analysis/trace/profile.h"
#include "lib/analysis/trace/read_trace.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/answers.h"
#include "lib/model/fix_advice.h"
#include "lib/model/fixes.h"
#include "lib/model/names.h"
#include "lib/model/step_plan.h"

namespace gpuferry::trace {
namespace {

void ExplainDoubts(const Trace& trace, Findings& findings) {
  for (const std::string& problem : trace.problems)
    findings.Warn("incomplete_recording", "The recording is incomplete: {}.", problem);
  if (trace.unusable > 0)
    findings.Warn("incomplete_recording", "The trace has {} with no usable time or size.",
                  Amount(trace.unusable, "kernel or copy", "kernels or copies"));
  if (trace.work_cutoff > 0) {
    findings
        .Add("long_trace",
             "The trace is very long, so only its last {} kernels and copies are analysed.",
             FormatCount(trace.work.size()))
        .Value("analysed", trace.work.size());
  }
}

void ExplainPartialReplay(const v1::Profile& profile, Findings& findings) {
  const double rest = profile.rest_seconds();
  if (!profile.partial() && rest == 0) return;
  findings
      .Add("partial_replay",
           "A replay takes {} of the recording, and its findings are scaled to a whole {}.",
           FormatSeconds(profile.step_seconds()), PassOf(profile))
      .Value("seconds", profile.step_seconds())
      .Value("rest_seconds", rest);
}

void ExplainRecording(const Trace& trace, const v1::Profile& profile, Findings& findings) {
  findings
      .Add("profiler_cost",
           "Recording with {} cost the host about {} a {}. A replay leaves that out.",
           ProfilerName(trace.profiler), FormatSeconds(ProfilerSeconds(profile)), PassOf(profile))
      .Value("seconds", ProfilerSeconds(profile))
      .Value("step_seconds", profile.step_seconds());
  const CopyTotals& totals = trace.totals;
  findings
      .Add("profile_totals",
           "The whole trace has {} to the GPU in {} and {} back in {}; {} is pageable.",
           FormatBytes(totals.h2d_bytes), Amount(totals.h2d_copies, "copy", "copies"),
           FormatBytes(totals.d2h_bytes), Amount(totals.d2h_copies, "copy", "copies"),
           FormatBytes(totals.pageable_bytes))
      .Value("h2d_bytes", totals.h2d_bytes)
      .Value("d2h_bytes", totals.d2h_bytes)
      .Value("h2d_copies", totals.h2d_copies)
      .Value("d2h_copies", totals.d2h_copies)
      .Value("pageable_bytes", totals.pageable_bytes);
}

// The fixes that a replay would most likely offer, in its order.
std::vector<v1::Fix> LikelyFixes(const Breakdown& sum, const v1::ReplaySpec& spec) {
  const auto cost = [&](CopyCause cause) { return sum.cost(cause).exposed_seconds; };
  const double unpinned = cost(CopyCause::kAccelerated) + cost(CopyCause::kFresh) +
                          cost(CopyCause::kStaged) + cost(CopyCause::kPageable);
  const double large = unpinned + cost(CopyCause::kPinned);
  const bool loop = spec.profile().loop();
  // Pinning takes longer than one pass gains by it, and a step ahead needs kernels to hide behind.
  const std::vector<std::pair<v1::Fix, double>> stakes = {
      {v1::FIX_ACCELERATE, sum.acceleratable_seconds},
      {v1::FIX_PACK, cost(CopyCause::kSmall)},
      {v1::FIX_PIN, loop ? unpinned : 0},
      {v1::FIX_AHEAD, std::min(large, sum.kernel_seconds)}};
  std::vector<v1::Fix> fixes;
  if (spec.has_outside_loop()) fixes.push_back(v1::FIX_ACCELERATE);
  for (const auto& [fix, seconds] : stakes) {
    if (fixes.size() < 2 && std::ranges::count(fixes, fix) == 0 &&
        seconds >= kProblemShare * sum.seconds && PlanOf(spec.profile(), spec.framework(), fix))
      fixes.push_back(fix);
  }
  return fixes;
}

std::vector<v1::Finding> AdviceWithoutFigures(const Breakdown& sum, const v1::ReplaySpec& spec) {
  Findings findings;
  for (const v1::Fix fix : LikelyFixes(sum, spec)) {
    const FixAdvice advice = AdviceOn(fix, spec);
    findings.Add("likely_fix", "{}.", advice.instruction)
        .Advise(advice.condition)
        .Subject("fix", NameOf(fix))
        .Subject("framework", NameOf(spec.framework()))
        ->set_sketch(advice.sketch);
  }
  return findings.list();
}

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(Trace trace, const v1::ReplaySpec& asked,
                                   std::optional<uint32_t> device) {
  Diagnosis diagnosis{.profiler = ProfilerName(trace.profiler), .replay = asked};
  v1::ReplaySpec& spec = diagnosis.replay;
  if (!asked.has_framework()) spec.set_framework(FrameworkOf(trace));
  std::ranges::sort(trace.ranges, {}, [](const Range& range) {
    return std::tuple(range.thread, range.start, -range.end);
  });
  ASSIGN_OR_RETURN(const CallSequence sequence, SequenceOf(trace, device, spec.framework()));
  diagnosis.device = sequence.rank.device;
  diagnosis.gpu_uuid = trace.gpu_uuids[{sequence.rank.process, sequence.rank.device}];
  const Timeline timeline(trace, sequence);
  const Breakdown whole = BreakDown(trace, sequence, timeline, timeline.whole);
  const Phases phases = FindPhases(trace, sequence, timeline);
  const Stretch& described = phases.described();
  const Breakdown sum =
      phases.loop_speaks ? BreakDown(trace, sequence, timeline, described.all.span) : whole;

  *spec.mutable_profile() = ProfileOf(trace, sequence, timeline, phases);
  spec.clear_outside_loop();
  diagnosis.opening = {VerdictOn(sum, phases, sequence)};
  if (phases.loop_speaks && phases.other_copies_matter()) {
    diagnosis.opening.push_back(OtherCopiesInWords(phases));
    v1::Profile outside = ProfileOfCopies(phases.other_copies);
    if (PlanOf(outside, spec.framework(), v1::FIX_ACCELERATE))
      *spec.mutable_outside_loop() = std::move(outside);
  }

  diagnosis.copies_matter = CopiesMatter(sum);
  diagnosis.advice = AdviceWithoutFigures(sum, spec);
  Findings findings;
  ExplainTimeSplit(sum, phases, sequence, findings);
  ExplainDoubts(trace, findings);
  ExplainPhases(whole, phases, findings);
  ExplainCosts(sum, described.count, findings);
  ExplainPartialReplay(spec.profile(), findings);
  ExplainRecording(trace, spec.profile(), findings);
  diagnosis.findings = findings.list();
  return diagnosis;
}

absl::StatusOr<Diagnosis> DiagnoseFile(const std::string& path, const v1::ReplaySpec& asked) {
  ASSIGN_OR_RETURN(Trace trace, ReadTrace(path));
  return Diagnose(std::move(trace), asked);
}

v1::Run OfflineRun(const Diagnosis& diagnosis) {
  v1::Run run;
  run.set_id("offline");
  run.set_state(v1::RUN_STATE_SUCCEEDED);
  run.set_imported_from(diagnosis.profiler);
  *run.mutable_spec()->mutable_replay() = diagnosis.replay;
  run.mutable_findings()->Assign(diagnosis.advice.begin(), diagnosis.advice.end());
  run.mutable_findings()->Add(diagnosis.findings.begin(), diagnosis.findings.end());
  std::vector<std::string> sentences = diagnosis.opening;
  if (!diagnosis.advice.empty()) {
    sentences.push_back(diagnosis.advice.front().message());
    sentences.emplace_back("A replay would measure the gain.");
  }
  *run.add_findings() = AnswerFinding(AnswerText(sentences, WarningsInWords(run)));
  return run;
}

void AddDiagnosis(const Diagnosis& diagnosis, v1::Run& replay) {
  // What to change comes first, then why, and then the rest of the replay's own.
  std::vector<v1::Finding> findings(replay.findings().begin(), replay.findings().end());
  const auto rest = std::ranges::stable_partition(findings, [&](const v1::Finding& finding) {
    return diagnosis.copies_matter &&
           (finding.code() == "fix" || finding.code() == "outside_loop_fix");
  });
  const auto added =
      findings.insert(rest.begin(), diagnosis.findings.begin(), diagnosis.findings.end());
  if (std::ranges::count(replay.findings(), "replay_mismatch", &v1::Finding::code) > 0)
    findings.insert(added, diagnosis.advice.begin(), diagnosis.advice.end());
  const auto answer = std::ranges::find(findings, kAnswerCode, &v1::Finding::code);
  if (answer != findings.end())
    answer->set_message(absl::StrJoin(diagnosis.opening, " ") + " " + answer->message());
  replay.mutable_findings()->Assign(findings.begin(), findings.end());
}

}  // namespace gpuferry::trace
