#include "lib/analysis/trace/explain.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/fixes.h"

namespace gpuferry::trace {
namespace {

// The share of the time from which any cost gets a finding.
constexpr double kNotableShare = 0.02;
// Page faults cost far more than the migrations that a trace shows.
constexpr double kNotableFaults = 0.001;
// From this share, a cost that is not the largest is named in the opening sentence.
constexpr double kLargeShare = 0.25;
// A loop with a smaller share of the recording is not worth a word.
constexpr double kNotableLoop = 0.01;
// What lies beyond the first and the last steady step is no phase, unless it is longer than this
// many steps.
constexpr double kEdgeSteps = 1.5;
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
    {"page_faults", "that managed memory's page faults make", "managed memory's page faults"},
    {"managed_copies", "of managed memory", "of managed memory"},
    {"small_copies", "of 64 KiB or less", "many small ones"},
    {"accelerated_copies", "that 'gpuferry accelerate' sped up", "already accelerated"},
    {"fresh_pages", "into pageable memory that was never touched", "into fresh pages"},
    {"framework_staging", "that a library stages with one thread",
     "staged by a library with one thread"},
    {"pageable_copies", "of pageable memory", "of pageable memory"},
    {"pinned_copies", "of pinned memory", "already pinned"},
}};

std::string Where(const std::vector<Site>& sites, std::string_view link) {
  std::vector<std::string> named;
  for (const Site& site : sites) {
    if (site.share < kNotableSite / (named.empty() ? 2 : 1)) break;
    named.push_back(site.share > 0.995
                        ? site.text
                        : fmt::format("{} ({})", site.text, ShareOfTime(site.share)));
  }
  return named.empty() ? "" : fmt::format(" {} {}.", link, ListInWords(named));
}

std::string Costliest(const std::vector<Site>& sites) { return sites.empty() ? "" : sites[0].text; }

bool HasFaults(const Breakdown& sum) {
  return sum.cost(CopyCause::kFaults).exposed_seconds >= kNotableFaults * sum.seconds;
}

// What the host mostly does while the GPU is idle.
enum class Idleness { kLaunching, kWorking, kBlocked };

Idleness IdlenessOf(const Breakdown& sum) {
  if (sum.blocked_idle_seconds > std::max(sum.short_idle_seconds, sum.long_idle_seconds))
    return Idleness::kBlocked;
  return sum.short_idle_seconds > sum.long_idle_seconds ? Idleness::kLaunching : Idleness::kWorking;
}

const char* InWords(Idleness idleness) {
  if (idleness == Idleness::kBlocked)
    return "while the host waits for earlier work that is not in the trace";
  return idleness == Idleness::kLaunching ? "between the host's calls" : "while the host works";
}

bool IsPhase(double seconds, const Stretch& loop) {
  return seconds > kEdgeSteps * Seconds(loop.typical.duration());
}

// "each 10.4 ms step after a warm-up of 510 ms", or "the whole 2.41 s".
std::string ScopeOf(const Breakdown& sum, const Phases& phases) {
  if (!phases.loop_speaks) return "the whole " + FormatSeconds(sum.seconds);
  const Stretch& loop = phases.described();
  const Span whole = phases.whole.all.span;
  const double warm_up = Seconds(loop.all.span.start - whole.start);
  return fmt::format("{} {} step{}", loop.count > 1 ? "each" : "one",
                     FormatSeconds(sum.seconds / static_cast<double>(loop.count)),
                     IsPhase(warm_up, loop) && warm_up >= kLargeShare * Seconds(whole.duration())
                         ? " after a warm-up of " + FormatSeconds(warm_up)
                         : "");
}

class CostExplainer {
 public:
  CostExplainer(const Breakdown& sum, size_t steps, Findings& findings)
      : sum_(sum), steps_(static_cast<uint32_t>(steps)), findings_(findings) {}

  void Explain() {
    std::multimap<double, std::function<void()>, std::greater<>> costs;
    const auto add = [&](double seconds, const std::function<void()>& explain) {
      if (seconds >= kNotableShare * sum_.seconds) costs.emplace(seconds, explain);
    };
    for (size_t i = 1; i < kCopyCauses; ++i)
      add(sum_.copies.at(i).exposed_seconds, [this, i] { Copies(static_cast<CopyCause>(i)); });
    if (HasFaults(sum_)) costs.emplace(INFINITY, [this] { Copies(CopyCause::kFaults); });
    add(sum_.idle_seconds(), [this] { Idle(); });
    add(sum_.allocating_seconds, [this] { Allocations(); });
    if (!CopiesMatter(sum_) || sum_.kernel_seconds > sum_.copy_seconds)
      add(sum_.kernel_seconds, [this] { Kernels(); });
    for (const auto& [seconds, explain] : costs) explain();
    if (sum_.waits == 0) return;
    findings_
        .Add("host_waits", "The host spends {} of the time waiting for the GPU.{}",
             Share(sum_.waiting_seconds), Where(sum_.wait_sites, "From"))
        .Subject("site", Costliest(sum_.wait_sites))
        .Value("seconds", sum_.waiting_seconds / steps_)
        .Value("waits", Each(sum_.waits));
  }

 private:
  double Each(uint64_t count) const { return static_cast<double>(count) / steps_; }
  // "3 copies" of a step, or "1 copy every 15 steps".
  std::string InAStep(uint64_t count, std::string_view one, std::string_view many) const {
    if (count == 0 || Each(count) >= 0.75) return Amount(std::llround(Each(count)), one, many);
    return fmt::format("1 {} every {:.0f} steps", one, std::max(2.0, 1 / Each(count)));
  }
  std::string Share(double seconds) const { return ShareOfTime(seconds / sum_.seconds); }
  std::string Time(double seconds) const {
    return fmt::format("{}{} ({})", FormatSeconds(seconds / steps_), steps_ > 1 ? " a step" : "",
                       Share(seconds));
  }

  void Copies(CopyCause which) {
    const CauseWords& cause = kCauses.at(static_cast<size_t>(which));
    const CopyCost& cost = sum_.cost(which);
    const double rate = cost.bytes / std::max(cost.moving_seconds, 1e-9);
    const bool small = which == CopyCause::kSmall;
    // Copies that come less often than once a step are described by the size of one.
    const double bytes =
        cost.bytes / std::clamp<double>(static_cast<double>(cost.count), 1, steps_);
    findings_
        .Add(cause.code, "Copies {} cost {}: {}, {}{}.{}", cause.description,
             Time(cost.exposed_seconds), InAStep(cost.count, "copy", "copies"),
             FormatBytes(std::llround(std::min(bytes, 1e18))),
             small ? " in all" : " at " + FormatRate(rate), Where(cost.sites, "From"))
        .AdviseIf(
            which == CopyCause::kFaults,
            "Kernels and the host also stall for each fault, for much longer than this. Prefetch "
            "the data with cudaMemPrefetchAsync before it is used.")
        .Subject("site", Costliest(cost.sites))
        .Value("seconds", cost.exposed_seconds / steps_)
        .Value("copies", Each(cost.count))
        .Value("bytes", cost.bytes / steps_)
        .Value("bytes_per_second", rate);
  }

  void Idle() {
    const double idle = sum_.idle_seconds();
    const bool launches = sum_.kernels > 0 && IdlenessOf(sum_) == Idleness::kLaunching;
    findings_
        .Add("idle_gpu", "The GPU is idle for {}, {}", Time(idle),
             launches ? "mostly between the launches of its " +
                            InAStep(sum_.kernels, "kernel", "kernels") + "."
                      : fmt::format("{}.{}", InWords(IdlenessOf(sum_)),
                                    Where(sum_.idle_sites, "The host is in")))
        .AdviseIf(
            idle >= std::max(kLargeShare * sum_.seconds, sum_.copy_seconds) &&
                IdlenessOf(sum_) != Idleness::kBlocked && !HasFaults(sum_),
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
  const uint32_t steps_;
  Findings& findings_;
};

FindingBuilder& AddSplit(const Breakdown& sum, double steps, FindingBuilder&& finding) {
  return finding.Value("kernel_seconds", sum.kernel_seconds / steps)
      .Value("communication_seconds", sum.communication_seconds / steps)
      .Value("exposed_copy_seconds", sum.copy_seconds / steps)
      .Value("idle_seconds", sum.idle_seconds() / steps);
}

std::string SplitInWords(const Breakdown& sum) {
  return fmt::format("kernels {}, copies that overlap no kernel {}, and an idle GPU {}",
                     ShareOfTime(sum.kernel_seconds / sum.seconds),
                     ShareOfTime(sum.copy_seconds / sum.seconds),
                     ShareOfTime(sum.idle_seconds() / sum.seconds));
}

}  // namespace

std::string Amount(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", FormatCount(count), count == 1 ? one : many);
}

std::string VerdictOn(const Breakdown& sum, const Phases& phases, const CallSequence& sequence) {
  const auto share = [&](double seconds) { return ShareOfTime(seconds / sum.seconds); };
  const auto top = std::ranges::max_element(sum.copies, {}, &CopyCost::exposed_seconds);
  const bool guessed = sequence.staging_is_guessed && &*top == &sum.cost(CopyCause::kStaged);
  const std::string cause =
      kCauses.at(top - sum.copies.begin()).summary + std::string(guessed ? ", it seems" : "");
  const std::string scope = ScopeOf(sum, phases);
  const double idle = sum.idle_seconds();
  if (sum.copy_seconds >= std::max(sum.kernel_seconds, idle))
    return fmt::format("Copies take {} of {}, mostly {}.", share(sum.copy_seconds), scope, cause);

  std::string largest = fmt::format("Kernels take {} of {}", share(sum.kernel_seconds), scope);
  if (idle > sum.kernel_seconds) {
    largest = fmt::format("The GPU is idle for {} of {}, {}", share(idle), scope,
                          InWords(IdlenessOf(sum)));
  } else if (sum.communication_seconds >= kLargeShare * sum.seconds) {
    largest += fmt::format(", and NCCL's alone {}", share(sum.communication_seconds));
  } else if (idle >= kLargeShare * sum.seconds) {
    largest += fmt::format(", and the GPU is idle for {}", share(idle));
  }
  if (CopiesMatter(sum))
    return fmt::format("{}; copies take {}, mostly {}.", largest, share(sum.copy_seconds), cause);
  if (HasFaults(sum))
    return fmt::format("{}; managed memory's page faults take at least {}.", largest,
                       share(sum.cost(CopyCause::kFaults).exposed_seconds));
  // A graph's record does not show what is in it.
  return fmt::format("{}; copies{} are not the problem ({}).", largest,
                     sum.top_kernel == kGraphName ? " outside CUDA graphs" : "",
                     share(sum.copy_seconds));
}

std::string OtherCopiesInWords(const Phases& phases) {
  return fmt::format("Copies outside the loop take {}.",
                     FormatSeconds(Seconds(phases.other_copying)));
}

void ExplainTimeSplit(const Breakdown& sum, const Phases& phases, const CallSequence& sequence,
                      Findings& findings) {
  const size_t steps = phases.described().count;
  const std::string framework = TitleOf(sequence.framework);
  const std::string what =
      steps > 1 ? fmt::format("Over {} steady steps of {}, a step", FormatCount(steps), framework)
      : phases.loop_speaks ? "This one step of " + framework
                           : fmt::format("The whole recording of {}", framework);
  std::string notes;
  if (sequence.threaded && phases.loop_speaks)
    notes = " Several threads work at once, and a step is one thread's.";
  if (const Rank& rank = sequence.rank; rank.choices > 1) {
    notes += fmt::format(" That is on the trace's GPU {}, {}; --device chooses another.",
                         rank.device, rank.straggler ? "which the others wait for" : "the busiest");
  }
  const double step = sum.seconds / static_cast<double>(steps);
  AddSplit(sum, static_cast<double>(steps),
           findings.Add("time_split", "{} takes {}: {}.{}", what, FormatSeconds(step),
                        SplitInWords(sum), notes))
      .Subject("covers", phases.loop_speaks ? "step" : "program")
      .Value("steps", steps)
      .Value("device", sequence.rank.device)
      .Value("launches", static_cast<double>(sum.kernels) / static_cast<double>(steps))
      .Value("other_copy_seconds", phases.loop_speaks ? Seconds(phases.other_copying) : 0)
      .Value("step_seconds", step);
}

void ExplainPhases(const Breakdown& whole, const Phases& phases, Findings& findings) {
  if (!phases.loop) return;
  const Span loop = phases.loop->all.span;
  const Span all = phases.whole.all.span;
  const double seconds = Seconds(loop.duration());
  const double start_up = Seconds(std::max<Nanos>(loop.start - all.start, 0));
  const double end = Seconds(std::max<Nanos>(all.end - loop.end, 0));
  std::vector<std::string> others;
  if (IsPhase(start_up, *phases.loop))
    others.push_back("after a start-up of " + FormatSeconds(start_up));
  if (IsPhase(end, *phases.loop)) others.push_back("before an end of " + FormatSeconds(end));
  if (phases.loop_speaks ? others.empty() && !phases.other_copies_matter()
                         : seconds < kNotableLoop * whole.seconds)
    return;
  std::string notes = phases.loop_speaks ? fmt::format(" In all: {}.", SplitInWords(whole)) : "";
  if (phases.other_copies_matter()) notes += " " + OtherCopiesInWords(phases);
  AddSplit(
      whole, 1,
      findings.Add("phases", "Of the recording's {}, a loop of {} takes {}{}{}.{}",
                   FormatSeconds(whole.seconds), Amount(phases.loop->count, "step", "steps"),
                   FormatSeconds(seconds), others.empty() ? "" : ", ", ListInWords(others), notes))
      .Value("steps", phases.loop->count)
      .Value("start_up_seconds", start_up)
      .Value("loop_seconds", seconds)
      .Value("end_seconds", end)
      .Value("other_copy_seconds", Seconds(phases.other_copying));
}

void ExplainCosts(const Breakdown& sum, size_t steps, Findings& findings) {
  CostExplainer(sum, steps, findings).Explain();
}

}  // namespace gpuferry::trace
