#include "lib/analysis/trace/diagnosis.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "lib/analysis/trace/breakdown.h"
#include "lib/analysis/trace/steps.h"
#include "lib/analysis/trace/trace.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/answers.h"
#include "lib/model/findings.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// The shares of the time from which copies are a problem, and any cost gets a finding.
constexpr double kProblemShare = 0.05;
constexpr double kNotableShare = 0.02;
constexpr double kMostOfTrace = 0.5;
// A second site is named if it has this share of the cost.
constexpr double kNotableSite = 0.2;

struct CauseWords {
  const char* code;
  // After "Copies".
  const char* description;
  // After "mostly".
  const char* summary;
};

constexpr std::array<CauseWords, kCopyCauses> kCauses = {{
    {"small_copies", "of 64 KiB or less", "many small ones"},
    {"fresh_pages", "into pageable memory that was never touched", "into fresh pages"},
    {"framework_staging", "that the framework first stages on the host", "staged on the host"},
    {"pageable_copies", "of pageable memory", "of pageable memory"},
    {"pinned_copies", "of pinned memory", "already pinned"},
}};

std::string Percent(double share) {
  if (share > 0 && share < 0.001) return "under 0.1%";
  return fmt::format("{:.{}f}%", share * 100, share > 0 && share < 0.0995 ? 1 : 0);
}

std::string Where(const std::vector<Site>& sites, std::string_view link) {
  std::vector<std::string> named;
  for (const Site& site : sites) {
    if (site.share < kNotableSite / (named.empty() ? 2 : 1)) break;
    named.push_back(site.share > 0.995 ? site.text
                                       : fmt::format("{} ({})", site.text, Percent(site.share)));
  }
  return named.empty() ? "" : fmt::format(" {} {}.", link, ListInWords(named));
}

std::string Costliest(const std::vector<Site>& sites) { return sites.empty() ? "" : sites[0].text; }

std::string Amount(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", FormatCount(count), count == 1 ? one : many);
}

class Explainer {
 public:
  Explainer(const Breakdown& breakdown, const Steps& steps, Diagnosis& diagnosis)
      : sum_(breakdown), diagnosis_(diagnosis), steps_(static_cast<uint32_t>(steps.count)) {}

  const std::vector<v1::Finding>& findings() const { return findings_.list(); }

  void Verdict() {
    const auto top = std::ranges::max_element(sum_.copies, {}, &CopyCost::exposed_seconds);
    diagnosis_.copies_matter = sum_.copy_seconds >= kProblemShare * sum_.seconds;
    if (diagnosis_.copies_matter) {
      diagnosis_.verdict =
          fmt::format("Copies take {} of the time, mostly {}.", Share(sum_.copy_seconds),
                      kCauses.at(top - sum_.copies.begin()).summary);
      return;
    }
    const double idle = sum_.idle_seconds();
    const double computing = sum_.kernel_seconds - sum_.communication_seconds;
    std::string problem =
        fmt::format("kernels keep the GPU busy for {} of the time", Share(sum_.kernel_seconds));
    if (idle > std::max(computing, sum_.communication_seconds) / 2 &&
        idle > sum_.communication_seconds) {
      problem =
          fmt::format("the GPU is idle for {}, {}", Share(idle),
                      sum_.short_idle_seconds > sum_.long_idle_seconds ? "between the host's calls"
                                                                       : "while the host works");
    } else if (sum_.communication_seconds > computing / 2) {
      problem = fmt::format("NCCL's communication takes {} of the time",
                            Share(sum_.communication_seconds));
    }
    diagnosis_.verdict =
        fmt::format("Copies are not the problem ({}): {}.", Share(sum_.copy_seconds), problem);
  }

  void TimeSplit(const CallSequence& sequence, const Steps& steps) {
    const std::string framework = TitleOf(diagnosis_.replay.framework());
    const std::string what =
        steps_ > 1
            ? fmt::format("Over {} steady steps of {}, a step", FormatCount(steps_), framework)
            : fmt::format("This one {} of {}", steps.loop ? "step" : "pass", framework);
    std::string notes;
    const bool other_copies = steps.other_copy_seconds >= kProblemShare * sum_.seconds;
    if (steps.share < kMostOfTrace || other_copies) {
      notes = fmt::format(
          " The other {} of the trace, such as start-up, is left out{}.", Percent(1 - steps.share),
          other_copies ? ", with " + FormatSeconds(steps.other_copy_seconds) + " of copies" : "");
    }
    if (sequence.choices > 1)
      notes +=
          fmt::format(" That is on the trace's GPU {}; --device chooses another.", sequence.device);
    findings_
        .Add("time_split",
             "{} takes {}: kernels {}, copies that overlap no kernel {}, and an idle GPU {}.{}",
             what, FormatSeconds(sum_.seconds / steps_), Share(sum_.kernel_seconds),
             Share(sum_.copy_seconds), Share(sum_.idle_seconds()), notes)
        .Value("steps", steps_)
        .Value("device", sequence.device)
        .Value("step_seconds", sum_.seconds / steps_)
        .Value("kernel_seconds", sum_.kernel_seconds / steps_)
        .Value("communication_seconds", sum_.communication_seconds / steps_)
        .Value("exposed_copy_seconds", sum_.copy_seconds / steps_)
        .Value("idle_seconds", sum_.idle_seconds() / steps_);
  }

  // The costliest first.
  void Costs() {
    std::multimap<double, std::function<void()>, std::greater<>> costs;
    for (size_t i = 0; i < kCopyCauses; ++i)
      costs.emplace(sum_.copies.at(i).exposed_seconds,
                    [this, i] { Copies(kCauses.at(i), sum_.copies.at(i)); });
    costs.emplace(sum_.idle_seconds(), [this] { Idle(); });
    costs.emplace(sum_.allocating_seconds, [this] { Allocations(); });
    if (!diagnosis_.copies_matter) costs.emplace(sum_.kernel_seconds, [this] { Kernels(); });
    for (const auto& [seconds, explain] : costs) {
      if (seconds >= kNotableShare * sum_.seconds) explain();
    }
    if (sum_.waits == 0) return;
    findings_
        .Add("host_waits", "The host spends {} of the time waiting for the GPU.{}",
             Share(sum_.waiting_seconds), Where(sum_.wait_sites, "From"))
        .Subject("site", Costliest(sum_.wait_sites))
        .Value("seconds", sum_.waiting_seconds / steps_)
        .Value("waits", Each(sum_.waits));
  }

  void AboutRecording(const Trace& trace) {
    const v1::Profile& profile = diagnosis_.replay.profile();
    findings_
        .Add("profiler_cost",
             "Recording with {} cost the host about {} a {}. A replay leaves that out.",
             ProfilerName(trace.profiler), FormatSeconds(ProfilerSeconds(profile)), PassOf(profile))
        .Value("seconds", ProfilerSeconds(profile))
        .Value("step_seconds", profile.step_seconds());
    const CopyTotals& totals = trace.totals;
    findings_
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

  void Doubts(const Trace& trace) {
    for (const std::string& problem : trace.problems)
      findings_.Warn("incomplete_recording", "The recording is incomplete: {}.", problem);
    if (trace.unusable > 0)
      findings_.Warn("incomplete_recording", "The trace has {} with no usable time or size.",
                     Amount(trace.unusable, "kernel or copy", "kernels or copies"));
    if (trace.work_cutoff > 0) {
      findings_
          .Add("long_trace",
               "The trace is very long, so only its last {} kernels and copies are analysed.",
               FormatCount(trace.work.size()))
          .Value("analysed", trace.work.size());
    }
    const v1::Profile& profile = diagnosis_.replay.profile();
    const double rest = profile.rest_seconds();
    if (!profile.partial() && rest == 0) return;
    findings_
        .Add("partial_replay", "A replay takes only the {} {}.{}",
             FormatSeconds(profile.step_seconds()),
             profile.partial() ? "with the most copying" : "of a typical step",
             rest > 0 ? " Its findings add " + FormatSeconds(rest) + " for the rest of the program."
                      : "")
        .Value("seconds", profile.step_seconds())
        .Value("rest_seconds", rest);
  }

 private:
  double Each(uint64_t count) const { return static_cast<double>(count) / steps_; }
  // "3 copies" of a step, or "1 copy every 15 steps".
  std::string InAStep(uint64_t count, std::string_view one, std::string_view many) const {
    if (count == 0 || Each(count) >= 0.75) return Amount(std::llround(Each(count)), one, many);
    return fmt::format("1 {} every {:.0f} steps", one, std::max(2.0, 1 / Each(count)));
  }
  std::string Share(double seconds) const { return Percent(seconds / sum_.seconds); }
  std::string Time(double seconds) const {
    return fmt::format("{}{} ({})", FormatSeconds(seconds / steps_), steps_ > 1 ? " a step" : "",
                       Share(seconds));
  }

  void Copies(const CauseWords& cause, const CopyCost& cost) {
    const double rate = cost.bytes / std::max(cost.moving_seconds, 1e-9);
    const bool small = &cause == kCauses.data();
    // Copies that come less often than once a step are described by the size of one.
    const double bytes =
        cost.bytes / std::clamp<double>(static_cast<double>(cost.count), 1, steps_);
    findings_
        .Add(cause.code, "Copies {} cost {}: {}, {}{}.{}", cause.description,
             Time(cost.exposed_seconds), InAStep(cost.count, "copy", "copies"),
             FormatBytes(std::llround(std::min(bytes, 1e18))),
             small ? " in all" : " at " + FormatRate(rate), Where(cost.sites, "From"))
        .Subject("site", Costliest(cost.sites))
        .Value("seconds", cost.exposed_seconds / steps_)
        .Value("copies", Each(cost.count))
        .Value("bytes", cost.bytes / steps_)
        .Value("bytes_per_second", rate);
  }

  void Idle() {
    const double idle = sum_.idle_seconds();
    const bool launches = sum_.kernels > 0 && sum_.short_idle_seconds > sum_.long_idle_seconds;
    findings_
        .Add("idle_gpu", "The GPU is idle for {}, {}", Time(idle),
             launches ? "mostly between the launches of its " +
                            InAStep(sum_.kernels, "kernel", "kernels") + "."
                      : "while the host works." + Where(sum_.idle_sites, "The host is in"))
        .AdviseIf(
            !diagnosis_.copies_matter && idle >= 0.2 * sum_.seconds,
            launches
                ? "Launch fewer kernels: fuse them, use larger batches, or replay a CUDA graph."
                : "Prepare the next step's data in other threads or processes, or profile the CPU.")
        .Subject("site", launches ? "" : Costliest(sum_.idle_sites))
        .Value("seconds", idle / steps_)
        .Value("between_launches_seconds", sum_.short_idle_seconds / steps_);
  }

  void Kernels() {
    std::string notes;
    if (sum_.communication_seconds >= kNotableShare * sum_.seconds)
      notes =
          fmt::format(" For {} of the time, only NCCL's run.", Share(sum_.communication_seconds));
    if (sum_.top_kernel_seconds > 0)
      notes += fmt::format(" The costliest is {} ({}).", sum_.top_kernel,
                           Share(sum_.top_kernel_seconds));
    findings_
        .Add("kernel_time", "Kernels take {}, in {}.{}", Time(sum_.kernel_seconds),
             InAStep(sum_.kernels, "launch", "launches"), notes)
        .Value("seconds", sum_.kernel_seconds / steps_)
        .Value("kernels", Each(sum_.kernels));
  }

  void Allocations() {
    findings_
        .Add("allocations", "Allocating and freeing CUDA memory takes the host {}, in {}.",
             Time(sum_.allocating_seconds), InAStep(sum_.allocations, "call", "calls"))
        .Value("seconds", sum_.allocating_seconds / steps_)
        .Value("calls", Each(sum_.allocations));
  }

  const Breakdown& sum_;
  Diagnosis& diagnosis_;
  const uint32_t steps_;
  Findings findings_;
};

}  // namespace

absl::StatusOr<Diagnosis> Diagnose(Trace trace, const v1::ReplaySpec& asked,
                                   std::optional<uint32_t> device) {
  Diagnosis diagnosis{.profiler = ProfilerName(trace.profiler), .replay = asked};
  if (!asked.has_framework()) diagnosis.replay.set_framework(FrameworkOf(trace));
  ASSIGN_OR_RETURN(const CallSequence sequence,
                   SequenceOf(trace, device, diagnosis.replay.framework()));
  const Steps steps = FindSteps(trace, sequence);
  *diagnosis.replay.mutable_profile() = ProfileOf(trace, sequence, steps);
  const Breakdown breakdown = BreakDown(trace, sequence, steps.all);
  Explainer explainer(breakdown, steps, diagnosis);
  explainer.Verdict();
  explainer.TimeSplit(sequence, steps);
  explainer.Doubts(trace);
  explainer.Costs();
  explainer.AboutRecording(trace);
  diagnosis.findings = explainer.findings();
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
