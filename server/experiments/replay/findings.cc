#include "server/experiments/replay/findings.h"

#include <algorithm>
#include <cmath>

#include "lib/model/fixes.h"
#include "lib/model/run.h"
#include "server/experiments/steps/fix_advice.h"
#include "server/experiments/steps/step_plan.h"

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
  const bool close = std::abs(error) <= kTolerance * recorded;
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
                    : "The program does something that a replay cannot follow, such as polling "
                      "or waiting in several threads. Trust only the recording's own figures.")
      .Value("recorded_seconds", recorded)
      .Value("replayed_seconds", replayed.median_seconds())
      ->set_severity(believed ? v1::SEVERITY_INFO : v1::SEVERITY_WARNING);
  return believed;
}

// Which ways the copies go that the fix packs, stages or pins.
Ways WaysOf(const v1::ReplaySpec& spec, v1::Fix fix) {
  const StepPlan plan = *PlanOf(spec.profile(), spec.framework(), fix);
  Ways ways{false, false};
  for (int i = 0; i < spec.profile().operations_size(); ++i) {
    const v1::Operation& was = spec.profile().operations(i);
    const Action& now = plan.actions[i];
    const bool moved =
        fix == v1::FIX_STAGE
            ? now.memory == HostMemory::kStaged
            : now.is_copy() && (was.staged_by_framework() || (was.memory() == v1::MEMORY_PAGEABLE &&
                                                              now.memory != HostMemory::kPageable));
    const bool changed = fix == v1::FIX_PACK ? now.kind != was.kind() : moved;
    if (changed && was.kind() == v1::OPERATION_KIND_SEND) ways.send = true;
    if (changed && was.kind() == v1::OPERATION_KIND_RECEIVE) ways.receive = true;
  }
  return ways;
}

std::string SketchOf(const v1::ReplaySpec& spec, v1::Fix fix, Ways ways) {
  if (fix != v1::FIX_ALL) return CodeSketchOf(fix, spec.framework(), ways);
  const bool ahead = PlanOf(spec.profile(), spec.framework(), v1::FIX_AHEAD).has_value();
  return CodeSketchOf(ahead ? v1::FIX_AHEAD : v1::FIX_ASYNC, spec.framework(), ways) +
         SketchOf(spec, v1::FIX_PACK, WaysOf(spec, v1::FIX_PACK));
}

// "Pin and reuse the host buffers: at best ", to be followed by a time.
std::string OpeningOf(const v1::ReplaySpec& spec, v1::Fix fix) {
  return InstructionFor(fix, spec.framework(), WaysOf(spec, fix).any()) +
         (IsUpperBound(fix) ? ": at best " : ": ");
}

double SetupSeconds(const v1::Measurement& fix, const Results& results) {
  const v1::Measurement* pinning = results.Of(v1::PHASE_SETUP);
  return static_cast<double>(fix.pinned_bytes()) / pinning->bytes_per_second();
}

// The program's time, of which the replay may be a part.
double WholeSeconds(const v1::Measurement& replay, const v1::ReplaySpec& spec) {
  return replay.median_seconds() + spec.profile().rest_seconds();
}

uint64_t StepsToRepay(const v1::Measurement& fix, const Results& results) {
  const double gain = results.First(IsUnchanged)->median_seconds() - fix.median_seconds();
  return static_cast<uint64_t>(std::ceil(SetupSeconds(fix, results) / gain));
}

// `staged` is a staged replay that also gains, to be named for those who cannot pin.
void ExplainFix(const std::string& code, const v1::ReplaySpec& spec, const v1::Measurement& fix,
                const v1::Measurement* staged, const Results& results, Findings& findings) {
  const double before = WholeSeconds(*results.First(IsUnchanged), spec);
  const double after = WholeSeconds(fix, spec);
  const double setup = SetupSeconds(fix, results);
  const Ways ways = WaysOf(spec, fix.fix());
  std::string pinning;
  if (setup > 0) {
    pinning =
        fmt::format(" Pinning {}{} takes {}, which is repaid in {}.", ways.any() ? "" : "another ",
                    FormatBytes(fix.pinned_bytes()), FormatSeconds(setup),
                    Counted(StepsToRepay(fix, results), PassOf(spec.profile())));
  }
  std::string advice = ConditionOf(fix.fix(), spec.framework());
  if (staged != nullptr && staged != &fix) {
    advice += fmt::format(" Staging the copies instead takes {}; --details gives its code.",
                          FormatSeconds(WholeSeconds(*staged, spec)));
  }
  findings
      .Add(code, "{}{} instead of {}.{}", OpeningOf(spec, fix.fix()), FormatSeconds(after),
           FormatSeconds(before), pinning)
      .Advise(advice)
      .Subject(fix, {"fix"})
      .Subject("framework", NameOf(spec.framework()))
      .Value("seconds", after)
      .Value("unchanged_seconds", before)
      .Value("speedup", before / after)
      .Value("setup_seconds", setup)
      .Value("pinned_bytes", fix.pinned_bytes())
      .Value("break_even_steps", StepsToRepay(fix, results))
      .Value("upper_bound", IsUpperBound(fix.fix()) ? 1 : 0)
      ->set_sketch(SketchOf(spec, fix.fix(), ways));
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
  finding.Value("break_even_steps", StepsToRepay(*nearest, results))
      .Advise("If this is part of a loop, record four steps or more.");
}

}  // namespace

const v1::Measurement* BestFix(const Results& results) { return Simplest(FixesThatGain(results)); }

void ExplainReplay(const Evidence& evidence, Findings& findings) {
  const v1::ReplaySpec& spec = evidence.spec.replay();
  const Results results = evidence.results();
  const v1::Measurement* unchanged = results.First(IsUnchanged);
  if (unchanged == nullptr || !CheckAgainstRecording(spec, results, findings)) return;

  const Results gaining = FixesThatGain(results).Where([&](const v1::Measurement& m) {
    return kSmallestGain * WholeSeconds(m, spec) < WholeSeconds(*unchanged, spec);
  });
  const bool once = !spec.profile().loop();
  const Results fixes = gaining.Where([&](const v1::Measurement& m) {
    return !once || kWorthwhileGain * (m.median_seconds() + SetupSeconds(m, results)) <
                        unchanged->median_seconds();
  });
  if (fixes.empty()) return ExplainNoGain(spec, results, gaining, findings);
  // An upper bound may be out of the program's reach. So a sure fix comes first if it gives over
  // half of the best gain.
  const v1::Measurement* best = Simplest(fixes);
  const v1::Measurement* sure =
      Simplest(fixes.Except([](const auto& m) { return IsUpperBound(m.fix()); }));
  const auto gain = [&](const auto* m) {
    return unchanged->median_seconds() - m->median_seconds();
  };
  const v1::Measurement* first = sure != nullptr && gain(sure) > gain(best) / 2 ? sure : best;
  ExplainFix("fix", spec, *first, fixes.Of(v1::FIX_STAGE), results, findings);
  if (best != first) ExplainFix("fix", spec, *best, nullptr, results, findings);
  for (const v1::Measurement* fix : fixes) {
    if (fix != first && fix != best)
      ExplainFix("other_fix", spec, *fix, nullptr, results, findings);
  }
  findings.Add(
      "assumptions",
      "Only the copies and waits are measured here; kernels and host work take as long as "
      "in the recording. \"At best\" marks an upper bound: a trace does not show which data "
      "depends on which.");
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
  return answer;
}

}  // namespace gpuferry
