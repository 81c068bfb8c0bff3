#include "lib/analysis/trace/trace_findings.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// Copies matter from this share of the time, and any other cost is worth a finding from that.
constexpr double kProblemShare = 0.05;
constexpr double kNotableShare = 0.02;
constexpr double kMostOfTrace = 0.5;
// A second site is named if it has this share of the cost.
constexpr double kNotableSite = 0.2;

struct CauseWords {
  const char* code;
  // After "3 copies a step".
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

class Explainer {
 public:
  Explainer(const Breakdown& breakdown, const Steps& steps, Diagnosis& diagnosis)
      : sum_(breakdown), diagnosis_(diagnosis), steps_(static_cast<uint32_t>(steps.count)) {}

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
    const double idle = sum_.idle_seconds();
    std::string message = fmt::format(
        "{} {}: kernels {}, copies that nothing hides {}, and an idle GPU {}.",
        steps_ > 1 ? fmt::format("Over {} steady steps of {}, the mean is", FormatCount(steps_),
                                 TitleOf(diagnosis_.replay.framework()))
                   : fmt::format("This one {} of {} takes", steps.loop ? "step" : "pass",
                                 TitleOf(diagnosis_.replay.framework())),
        FormatSeconds(sum_.seconds / steps_), Share(sum_.kernel_seconds), Share(sum_.copy_seconds),
        Share(idle));
    const bool other_copies = steps.other_copy_seconds >= kProblemShare * sum_.seconds;
    if (steps.share < kMostOfTrace || other_copies) {
      message += fmt::format(
          " The other {} of the trace, such as start-up, is left out{}.", Percent(1 - steps.share),
          other_copies ? ", with " + FormatSeconds(steps.other_copy_seconds) + " of copies" : "");
    }
    if (sequence.choices > 1)
      message +=
          fmt::format(" That is on the trace's GPU {}; --device chooses another.", sequence.device);
    Add("time_split", message,
        {{"steps", steps_},
         {"device", sequence.device},
         {"step_seconds", sum_.seconds / steps_},
         {"kernel_seconds", sum_.kernel_seconds / steps_},
         {"communication_seconds", sum_.communication_seconds / steps_},
         {"exposed_copy_seconds", sum_.copy_seconds / steps_},
         {"idle_seconds", idle / steps_}});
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
    if (sum_.waits > 0) Waits();
  }

  void ProfilerCost(const Trace& trace) {
    const v1::Profile& profile = diagnosis_.replay.profile();
    const double seconds = ProfilerSeconds(profile);
    Add("profiler_cost",
        fmt::format(
            "The recording includes the cost of {}: an estimated {} of the host's time a {}. "
            "A replay leaves that out.",
            ProfilerName(trace.profiler), FormatSeconds(seconds), PassOf(profile)),
        {{"seconds", seconds}, {"step_seconds", profile.step_seconds()}});
  }

  void Totals(const CopyTotals& totals) {
    const auto real = [](uint64_t count) { return static_cast<double>(count); };
    Add("profile_totals",
        fmt::format("The whole trace has {} to the GPU in {} and {} back in {}; {} is pageable.",
                    FormatBytes(totals.h2d_bytes), CopiesInWords(real(totals.h2d_copies)),
                    FormatBytes(totals.d2h_bytes), CopiesInWords(real(totals.d2h_copies)),
                    FormatBytes(totals.pageable_bytes)),
        {{"h2d_bytes", real(totals.h2d_bytes)},
         {"d2h_bytes", real(totals.d2h_bytes)},
         {"h2d_copies", real(totals.h2d_copies)},
         {"d2h_copies", real(totals.d2h_copies)},
         {"pageable_bytes", real(totals.pageable_bytes)}});
  }

  void Doubts(const Trace& trace) {
    for (const std::string& problem : trace.problems)
      Add("incomplete_recording", "The recording is incomplete: " + problem + ".", {})
          .set_severity(v1::SEVERITY_WARNING);
    if (trace.unusable > 0) {
      Add("incomplete_recording",
          fmt::format(
              "The trace has {} with no usable time or size.",
              Amount(static_cast<double>(trace.unusable), "kernel or copy", "kernels or copies")),
          {})
          .set_severity(v1::SEVERITY_WARNING);
    }
    if (trace.work_cutoff > 0) {
      Add("long_trace",
          fmt::format(
              "The trace is very long, so only its last {} kernels and copies are analysed.",
              FormatCount(trace.work.size())),
          {{"analysed", static_cast<double>(trace.work.size())}});
    }
    const v1::Profile& profile = diagnosis_.replay.profile();
    if (!profile.partial() && profile.rest_seconds() == 0) return;
    std::string message =
        fmt::format("A replay takes only the {} {}.", FormatSeconds(profile.step_seconds()),
                    profile.partial() ? "with the most copying" : "of a typical step");
    if (profile.rest_seconds() > 0)
      message += fmt::format(" Its findings add {} for the program's other time.",
                             FormatSeconds(profile.rest_seconds()));
    Add("partial_replay", message,
        {{"seconds", profile.step_seconds()}, {"rest_seconds", profile.rest_seconds()}});
  }

 private:
  static std::string Amount(double count, std::string_view one, std::string_view many) {
    const std::string number =
        count < 0.75 && count > 0 ? fmt::format("{:.2g}", count) : FormatCount(std::llround(count));
    return fmt::format("{} {}", number, number == "1" ? one : many);
  }
  static std::string CopiesInWords(double count) { return Amount(count, "copy", "copies"); }
  double Each(uint64_t count) const { return static_cast<double>(count) / steps_; }
  std::string Share(double seconds) const { return Percent(seconds / sum_.seconds); }
  std::string_view AStep() const { return steps_ > 1 ? " a step" : ""; }
  std::string Time(double seconds) const {
    return fmt::format("{}{} ({})", FormatSeconds(seconds / steps_), AStep(), Share(seconds));
  }

  v1::Finding& Add(const std::string& code, const std::string& message,
                   const std::map<std::string, double>& values,
                   const std::vector<Site>& sites = {}) {
    v1::Finding& finding = diagnosis_.findings.emplace_back();
    finding.set_code(code);
    finding.set_severity(v1::SEVERITY_INFO);
    finding.set_message(message);
    finding.mutable_values()->insert(values.begin(), values.end());
    if (!sites.empty()) (*finding.mutable_subject())["site"] = sites.front().text;
    return finding;
  }

  void Copies(const CauseWords& cause, const CopyCost& cost) {
    const double rate = cost.bytes / std::max(cost.moving_seconds, 1e-9);
    const bool small = &cause == kCauses.data();
    Add(cause.code,
        fmt::format("{}: {} {}, {}{}.{}", Time(cost.exposed_seconds),
                    CopiesInWords(Each(cost.count)), cause.description,
                    FormatBytes(std::llround(std::min(cost.bytes / steps_, 1e18))),
                    small ? " in all" : " at " + FormatRate(rate), Where(cost.sites, "From")),
        {{"seconds", cost.exposed_seconds / steps_},
         {"copies", Each(cost.count)},
         {"bytes", cost.bytes / steps_},
         {"bytes_per_second", rate}},
        cost.sites);
  }

  void Idle() {
    const double idle = sum_.idle_seconds();
    const bool launches = sum_.kernels > 0 && sum_.short_idle_seconds > sum_.long_idle_seconds;
    v1::Finding& finding =
        Add("idle_gpu",
            launches ? fmt::format("{}: the GPU is idle, mostly between the launches of its {}.",
                                   Time(idle), Amount(Each(sum_.kernels), "kernel", "kernels"))
                     : fmt::format("{}: the GPU is idle while the host works.{}", Time(idle),
                                   Where(sum_.idle_sites, "The host is in")),
            {{"seconds", idle / steps_},
             {"between_launches_seconds", sum_.short_idle_seconds / steps_}},
            launches ? std::vector<Site>() : sum_.idle_sites);
    if (diagnosis_.copies_matter || idle < 0.2 * sum_.seconds) return;
    finding.set_advice(
        launches
            ? "Launch fewer kernels: fuse them, use larger batches, or replay a CUDA graph."
            : "Prepare the next step's data in other threads or processes, or profile the CPU.");
  }

  void Kernels() {
    std::string message = fmt::format("{}: {}.", Time(sum_.kernel_seconds),
                                      Amount(Each(sum_.kernels), "kernel", "kernels"));
    if (sum_.communication_seconds >= kNotableShare * sum_.seconds)
      message +=
          fmt::format(" For {} of the time, only NCCL's run.", Share(sum_.communication_seconds));
    if (sum_.top_kernel_seconds > 0)
      message += fmt::format(" The costliest is {} ({}).", sum_.top_kernel,
                             Share(sum_.top_kernel_seconds));
    Add("kernel_time", message,
        {{"seconds", sum_.kernel_seconds / steps_}, {"kernels", Each(sum_.kernels)}});
  }

  void Allocations() {
    Add("allocations",
        fmt::format("{}: the host is in {} to allocate or free CUDA memory.",
                    Time(sum_.allocating_seconds), Amount(Each(sum_.allocations), "call", "calls")),
        {{"seconds", sum_.allocating_seconds / steps_}, {"calls", Each(sum_.allocations)}});
  }

  void Waits() {
    Add("host_waits",
        fmt::format("The host waits for the GPU {}{}, for {} of the time.{}",
                    sum_.waits == steps_ ? "once" : Amount(Each(sum_.waits), "time", "times"),
                    AStep(), Share(sum_.waiting_seconds), Where(sum_.wait_sites, "From")),
        {{"seconds", sum_.waiting_seconds / steps_}, {"waits", Each(sum_.waits)}}, sum_.wait_sites);
  }

  const Breakdown& sum_;
  Diagnosis& diagnosis_;
  const uint32_t steps_;
};

}  // namespace

void ExplainTrace(const Trace& trace, const CallSequence& sequence, const Steps& steps,
                  const Breakdown& breakdown, Diagnosis& diagnosis) {
  Explainer explainer(breakdown, steps, diagnosis);
  explainer.Verdict();
  explainer.TimeSplit(sequence, steps);
  explainer.Doubts(trace);
  explainer.Costs();
  explainer.ProfilerCost(trace);
  explainer.Totals(trace.totals);
}

}  // namespace gpuferry::trace
