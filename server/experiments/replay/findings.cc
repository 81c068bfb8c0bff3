#include "server/experiments/replay/findings.h"

#include <algorithm>
#include <cmath>

#include "lib/model/fix_advice.h"
#include "lib/model/fixes.h"
#include "lib/model/run.h"

namespace gpuferry {
namespace {

constexpr double kSmallestGain = 1.05;
// A more involved fix has to be this many times as fast.
constexpr double kWorthwhileGain = 1.03;
// How far the replay may be from the recording, as a share of it.
constexpr double kTolerance = 0.15;
// How much a copy's call and its wait can differ between machines.
constexpr double kCallSpreadSeconds = 10e-6;

bool IsFix(const v1::Measurement& m) { return m.fix() > v1::FIX_NONE; }

Results FixesThatGain(const Results& results) {
  const v1::Measurement* unchanged = results.First(IsUnchanged);
  return results.Where(
      [&](const v1::Measurement& m) { return IsFix(m) && IsClearlyFaster(&m, unchanged); });
}

// The first that is within 3% of the fastest: fixes are measured from the simplest up.
const v1::Measurement* Simplest(const Results& fixes) {
  const v1::Measurement* fastest = fixes.Fastest();
  return fixes.First([&](const v1::Measurement& m) {
    return m.median_seconds() <= kWorthwhileGain * fastest->median_seconds();
  });
}

double CopySeconds(const v1::Measurement& replay) {
  double seconds = 0;
  for (const v1::PhaseSpan& span : replay.timeline())
    seconds += span.phase() == v1::PHASE_COMPUTE ? 0 : span.end_seconds() - span.start_seconds();
  return seconds;
}

double CopySeconds(const v1::Profile& profile) {
  double seconds = 0;
  for (const v1::Operation& each : profile.operations())
    seconds += each.bytes() > 0 ? each.gpu_seconds() : 0;
  return seconds;
}

bool IsClose(double seconds, const v1::Profile& profile) {
  return std::abs(seconds - profile.step_seconds()) <= kTolerance * profile.step_seconds();
}

// Whether the replay can be believed.
bool CheckAgainstRecording(const v1::ReplaySpec& spec, const Results& results, Findings& findings) {
  const v1::Measurement& replayed = *results.First(&v1::Measurement::has_fix);
  const double recorded = spec.profile().step_seconds();
  const double error = replayed.median_seconds() - recorded;
  const double copying = CopySeconds(*results.First(IsUnchanged));
  const double extra = copying - CopySeconds(spec.profile());
  const double unexplained = error - std::clamp(error, std::min(extra, 0.0), std::max(extra, 0.0));
  const auto copies = std::ranges::count_if(spec.profile().operations(), &v1::Operation::bytes);
  const double tolerance = kTolerance * std::max(recorded, replayed.median_seconds()) +
                           kCallSpreadSeconds * static_cast<double>(copies);
  const bool close = IsClose(replayed.median_seconds(), spec.profile());
  const bool copies_explain = std::abs(unexplained) <= tolerance;
  const bool believed = close || (spec.what_if() && copies_explain);
  std::string rates;
  if (!close && copies_explain && std::min(copying, copying - extra) > 0) {
    const auto bytes = static_cast<double>(replayed.bytes());
    rates = fmt::format(": its copies run at {} here, and ran at {} in the recording",
                        FormatRate(bytes / copying), FormatRate(bytes / (copying - extra)));
  }
  findings
      .Add(close      ? "replay_check"
           : believed ? "other_link"
                      : "replay_mismatch",
           "The unchanged replay takes {} against the recording's {}, {} {}{}.{}", TimeOf(replayed),
           FormatSeconds(recorded), Percent(std::abs(error) / recorded),
           error > 0 ? "more" : "less", rates, believed ? "" : " No gain is promised.")
      .AdviseIf(!believed,
                copies_explain
                    ? "If the trace is from another machine, --what-if gives the gains on this "
                      "one's link. If not, record and replay while the machine is quiet."
                    : "The program does something that a replay cannot follow, such as polling. "
                      "Trust only the recording's own figures.")
      .Value("recorded_seconds", recorded)
      .Value("replayed_seconds", replayed.median_seconds())
      ->set_severity(believed ? v1::SEVERITY_INFO : v1::SEVERITY_WARNING);
  return believed;
}

// "In your own code, pin and reuse the host buffers: at best ", to be followed by a time.
std::string OpeningOf(const v1::ReplaySpec& spec, v1::Fix fix) {
  return AdviceOn(fix, spec).instruction +
         (IsUpperBound(fix, spec.profile()) ? ": at best " : ": ");
}

double SetupSeconds(const v1::Measurement& fix, const Results& results) {
  const v1::Measurement* pinning = results.Of(v1::PHASE_SETUP);
  return static_cast<double>(fix.pinned_bytes()) / pinning->bytes_per_second();
}

// The time of a step or of the program, of which the replay may be a part.
double WholeSeconds(const v1::Measurement& replay, const v1::ReplaySpec& spec) {
  const v1::Profile& profile = replay.outside_loop() ? spec.outside_loop() : spec.profile();
  return (replay.median_seconds() + profile.rest_seconds()) /
         (profile.has_steps() ? profile.steps() : 1);
}

uint64_t StepsToRepay(const v1::Measurement& fix, const v1::ReplaySpec& spec,
                      const Results& results) {
  const double gain = WholeSeconds(*results.First(IsUnchanged), spec) - WholeSeconds(fix, spec);
  return static_cast<uint64_t>(std::ceil(SetupSeconds(fix, results) / gain));
}

void ExplainFix(const std::string& code, const v1::ReplaySpec& spec, const v1::Measurement& fix,
                const Results& results, Findings& findings) {
  const double before = WholeSeconds(*results.First(IsUnchanged), spec);
  const double after = WholeSeconds(fix, spec);
  const double setup = SetupSeconds(fix, results);
  const FixAdvice advice = AdviceOn(fix.fix(), spec);
  std::string pinning;
  if (setup > 0 && fix.fix() != v1::FIX_ACCELERATE) {
    pinning = fmt::format(" Pinning {}{} takes {}, which is repaid in {}.",
                          advice.moves_data ? "" : "another ", FormatBytes(fix.pinned_bytes()),
                          FormatSeconds(setup),
                          Counted(StepsToRepay(fix, spec, results), PassOf(spec.profile())));
  }
  findings
      .Add(code, "{}{} instead of {}.{}", OpeningOf(spec, fix.fix()), FormatSeconds(after),
           FormatSeconds(before), pinning)
      .Advise(advice.condition)
      .Subject(fix, {"fix"})
      .Subject("framework", NameOf(spec.framework()))
      .Value("seconds", after)
      .Value("unchanged_seconds", before)
      .Value("speedup", before / after)
      .Value("setup_seconds", setup)
      .Value("pinned_bytes", fix.pinned_bytes())
      .Value("break_even_steps", StepsToRepay(fix, spec, results))
      .Value("upper_bound", IsUpperBound(fix.fix(), spec.profile()) ? 1 : 0)
      ->set_sketch(advice.sketch);
}

// `gaining` are the fixes that would gain if their set-up were free.
void ExplainNoGain(const v1::ReplaySpec& spec, const Results& results, const Results& gaining,
                   Findings& findings) {
  const double before = WholeSeconds(*results.First(IsUnchanged), spec);
  const v1::Measurement* nearest =
      gaining.empty() ? results.Where(IsFix).Fastest() : Simplest(gaining);
  std::string message = "No fix applies to these copies.";
  if (nearest != nullptr) {
    message = fmt::format(
        "{}: the nearest, {}, takes {} against {}.",
        gaining.empty() ? "No fix clearly gains 5%" : "In a single pass no fix repays its set-up",
        Quoted(NameOfCase(*nearest)), FormatSeconds(WholeSeconds(*nearest, spec)),
        FormatSeconds(before));
  }
  FindingBuilder finding =
      findings.Add("nothing_to_gain", "{}", message).Value("unchanged_seconds", before);
  if (gaining.empty()) return;
  finding.Value("break_even_steps", StepsToRepay(*nearest, spec, results))
      .Advise("If this is part of a loop, record four steps or more.");
}

// Those that gain enough to mention, whatever their set-up.
Results Gaining(const v1::ReplaySpec& spec, const Results& results) {
  return FixesThatGain(results).Where([&](const v1::Measurement& m) {
    return kSmallestGain * WholeSeconds(m, spec) < WholeSeconds(*results.First(IsUnchanged), spec);
  });
}

// Without a loop, a fix has to repay its set-up at once.
Results Worthwhile(const v1::ReplaySpec& spec, const Results& results) {
  return Gaining(spec, results).Where([&](const v1::Measurement& m) {
    return spec.profile().loop() ||
           kWorthwhileGain * (m.median_seconds() + SetupSeconds(m, results)) <
               results.First(IsUnchanged)->median_seconds();
  });
}

void ExplainFixes(const v1::ReplaySpec& spec, const Results& results, Findings& findings) {
  const std::vector<const v1::Measurement*> offered = FixesToOffer(spec, results);
  if (offered.empty()) return ExplainNoGain(spec, results, Gaining(spec, results), findings);
  for (const v1::Measurement* fix : offered) ExplainFix("fix", spec, *fix, results, findings);
  for (const v1::Measurement* fix : Worthwhile(spec, results)) {
    if (std::ranges::count(offered, fix) == 0)
      ExplainFix("other_fix", spec, *fix, results, findings);
  }
  findings.Add(
      "assumptions",
      "Only the copies and waits are measured here; kernels and host work take as long as "
      "in the recording. \"At best\" marks an upper bound: a trace does not show which data "
      "depends on which.");
}

void ExplainOutsideLoop(const v1::ReplaySpec& spec, const Results& outside, Findings& findings) {
  const v1::Measurement* unchanged = outside.Of(v1::FIX_NONE);
  const v1::Measurement* accelerated = outside.Of(v1::FIX_ACCELERATE);
  if (!IsClearlyFaster(accelerated, unchanged) ||
      !(spec.what_if() || IsClose(unchanged->median_seconds(), spec.outside_loop())))
    return;
  const double before = WholeSeconds(*unchanged, spec);
  const double after = WholeSeconds(*accelerated, spec);
  findings
      .Add("outside_loop_fix",
           "Under 'gpuferry accelerate', the large copies outside the loop take {} instead of {}.",
           FormatSeconds(after), FormatSeconds(before))
      .Subject(*accelerated, {"fix"})
      .Value("seconds", after)
      .Value("unchanged_seconds", before)
      .Value("speedup", before / after);
}

}  // namespace

bool MayBeOnlyNoisy(const v1::Measurement& replay, const v1::Profile& profile) {
  constexpr uint32_t kFewestToTell = 3;
  const double nearest =
      std::clamp(profile.step_seconds(), replay.min_seconds(), replay.max_seconds());
  return !IsClose(replay.median_seconds(), profile) &&
         (replay.samples() < kFewestToTell || IsClose(nearest, profile));
}

std::vector<const v1::Measurement*> FixesToOffer(const v1::ReplaySpec& spec,
                                                 const Results& results) {
  std::vector<const v1::Measurement*> offered;
  Results fixes = Worthwhile(spec, results);
  // It needs no edit, so it comes first, and an edit has to beat it.
  if (const v1::Measurement* accelerated = fixes.Of(v1::FIX_ACCELERATE)) {
    offered.push_back(accelerated);
    fixes = fixes.Where([&](const v1::Measurement& m) {
      return m.fix() != v1::FIX_STAGE &&
             kWorthwhileGain * m.median_seconds() < accelerated->median_seconds();
    });
  }
  if (fixes.empty()) return offered;
  // An upper bound may be out of the program's reach. So a sure fix comes first if it gives over
  // half of the best gain.
  const v1::Measurement* best = Simplest(fixes);
  const v1::Measurement* sure =
      Simplest(fixes.Except([](const auto& m) { return IsUpperBound(m.fix()); }));
  const auto gain = [&](const auto* m) {
    return results.First(IsUnchanged)->median_seconds() - m->median_seconds();
  };
  if (sure != nullptr && gain(sure) > gain(best) / 2) offered.push_back(sure);
  if (offered.size() < 2 && std::ranges::count(offered, best) == 0) offered.push_back(best);
  return offered;
}

void ExplainReplay(const Evidence& evidence, Findings& findings) {
  const v1::ReplaySpec& spec = evidence.spec.replay();
  const Results results = evidence.results().Except(&v1::Measurement::outside_loop);
  if (results.First(IsUnchanged) == nullptr) return;
  if (CheckAgainstRecording(spec, results, findings)) ExplainFixes(spec, results, findings);
  ExplainOutsideLoop(spec, evidence.results().Where(&v1::Measurement::outside_loop), findings);
}

Answer AnswerReplay(const GpuOutcome& gpu) {
  const v1::ReplaySpec& spec = gpu.spec.replay();
  const std::string pass = PassOf(spec.profile());
  const auto time = [](const v1::Finding* finding, const std::string& name) {
    return FormatSeconds(ValueOf(*finding, name));
  };
  Answer answer;
  if (const v1::Finding* link = gpu.First("other_link")) {
    answer.sentences.push_back(fmt::format("On this link, the recorded {} would be {}.",
                                           time(link, "recorded_seconds"),
                                           time(link, "replayed_seconds")));
  }
  for (const v1::Finding* each : gpu.All({"replay_mismatch", "nothing_to_gain", "fix"})) {
    const bool first = answer.values.empty();
    if (first) answer.values.insert(each->values().begin(), each->values().end());
    std::string& sentence = answer.sentences.emplace_back();
    if (each->code() == "fix") {
      sentence =
          OpeningOf(spec, *ParseName<v1::Fix>(SubjectOf(*each, "fix"))) + time(each, "seconds");
      sentence +=
          first ? fmt::format(" a {} instead of {}.", pass, time(each, "unchanged_seconds")) : ".";
    } else if (each->code() == "replay_mismatch") {
      sentence =
          fmt::format("The replay takes {} a {} and the recording {}, so no gain is promised.",
                      time(each, "replayed_seconds"), pass, time(each, "recorded_seconds"));
    } else if (const double repaid = ValueOf(*each, "break_even_steps"); !std::isnan(repaid)) {
      sentence = fmt::format("Pinning gains nothing in one pass, and pays from {:.0f} passes.",
                             std::max(repaid, 2.0));
    } else {
      sentence = fmt::format("There is nothing to gain from these fixes: a {} takes {}.", pass,
                             time(each, "unchanged_seconds"));
    }
  }
  // If accelerate gains in the loop, that has been said.
  if (const v1::Finding* outside = gpu.First("outside_loop_fix");
      outside != nullptr && (gpu.First("fix") == nullptr ||
                             SubjectOf(*gpu.First("fix"), "fix") != SubjectOf(*outside, "fix")))
    answer.sentences.insert(answer.sentences.begin(), outside->message());
  return answer;
}

}  // namespace gpuferry
