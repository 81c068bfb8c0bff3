#include "server/experiments/overlap/findings.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/model/cases.h"
#include "server/experiments/overlap/counts.h"
#include "server/experiments/pipelines/strategies.h"
#include "server/experiments/pipelines/strategy_advice.h"
#include "server/experiments/pipelines/tracer.h"

namespace gpuferry {
namespace {

constexpr std::array kPhases = {v1::PHASE_SEND, v1::PHASE_COMPUTE, v1::PHASE_RECEIVE};
// A timeline further than this from its figure is not that figure's picture.
constexpr double kMostDistortion = 0.1;
// The most that one job's calls and hand-overs between engines can account for.
constexpr double kMostCallSeconds = 50e-6;
// Moving fewer bytes than this takes less time than the call that starts it.
constexpr uint64_t kSmallJobBytes = 64 * kKiB;

// The measurements at one size.
struct SizeResults {
  explicit SizeResults(const Results& all)
      : results(all.Where([](const v1::Measurement& m) { return !m.has_tuning(); })),
        best(results.Where(&v1::Measurement::has_strategy).Fastest()),
        pipeline(results.Where(&v1::Measurement::has_ideal_seconds).Fastest()),
        pinned(results.Of(v1::STRATEGY_PINNED)),
        mapped(results.Of(v1::STRATEGY_MAPPED)) {}

  double Alone(v1::Phase phase) const { return results.Of(phase)->median_seconds(); }

  // Whether the best pipeline takes much longer than its phases explain.
  bool TrailsModel() const {
    return pipeline != nullptr && pipeline->predicted_seconds() < 0.8 * pipeline->median_seconds();
  }
  bool IsCallBound() const {
    return TrailsModel() && pipeline->median_seconds() - pipeline->predicted_seconds() <
                                kMostCallSeconds * pipeline->jobs();
  }

  Results results;
  const v1::Measurement* best;
  const v1::Measurement* pipeline;
  const v1::Measurement* pinned;
  const v1::Measurement* mapped;
};

void ExplainBest(const SizeResults& at_size, Findings& findings) {
  const v1::Measurement& best = *at_size.best;
  std::vector<std::string> comparisons;
  // A serial strategy is simpler, so it is advised unless it clearly loses.
  const v1::Measurement* advised = &best;
  for (const v1::Strategy serial : {v1::STRATEGY_PINNED, v1::STRATEGY_PAGEABLE}) {
    const v1::Measurement* other = at_size.results.Of(serial);
    if (other != nullptr && !IsClearlyFaster(best, *other)) advised = other;
    if (other != nullptr && other != &best)
      comparisons.push_back(
          fmt::format("{} serial {}", RatioInWords(best.median_seconds(), other->median_seconds()),
                      NameOf(serial)));
  }
  const bool alone = at_size.results.Where(&v1::Measurement::has_strategy).size() == 1;
  FindingBuilder finding = findings.Add(
      "best_strategy", fmt::format("For {}, {} {} {}{}{}.", JobsOf(best), NameOf(best.strategy()),
                                   alone ? "takes" : "is fastest at", TimeOf(best),
                                   comparisons.empty() ? "" : ": ", ListInWords(comparisons)));
  finding.Advise(HowTo(*advised))
      .Subject(best, {"strategy", "elements"})
      .Value("seconds", best.median_seconds());
  if (at_size.pinned != nullptr)
    finding.Value("speedup", at_size.pinned->median_seconds() / best.median_seconds());
}

struct Pace {
  std::string conclusion;
  std::string advice;
};

Pace PaceOf(const SizeResults& at_size, v1::Phase longest, const GpuTraits& traits) {
  const v1::Measurement& best = *at_size.best;
  if (best.jobs() == 1)
    return {fmt::format("so {} is the longest", NameOf(longest)),
            "One job overlaps with nothing; raise --jobs, or split it with --tune."};
  if (at_size.pipeline != nullptr && at_size.pipeline->streams() == 1 &&
      OverlapStrategyOf(at_size.pipeline->strategy()).width != Width::kRing)
    return {"and one stream does them one after another", "Overlap them with more --streams."};
  if (at_size.TrailsModel()) {
    return {fmt::format("but the best pipeline averages {} a job, which is more than they explain",
                        FormatSeconds(at_size.pipeline->median_seconds() / best.jobs()))};
  }
  const bool copies_add_up =
      traits.copy_engines < 2 && at_size.Alone(v1::PHASE_SEND) + at_size.Alone(v1::PHASE_RECEIVE) >
                                     at_size.Alone(v1::PHASE_COMPUTE);
  Pace pace{copies_add_up ? "so the copies, which take turns, set the pace of a pipeline"
                          : fmt::format("so {} sets the pace of a pipeline", NameOf(longest)),
            "Once copies overlap, only moving fewer bytes helps."};
  if (longest == v1::PHASE_COMPUTE && !copies_add_up)
    pace.advice = "Once copies overlap, only a faster kernel helps.";
  if (best.bytes() / best.jobs() < kSmallJobBytes && at_size.Alone(longest) < kMostCallSeconds)
    pace.advice = "These times are mostly latency; batch the jobs into fewer, larger ones.";
  return pace;
}

void ExplainBottleneck(const SizeResults& at_size, const GpuTraits& traits, Findings& findings) {
  const v1::Phase longest =
      std::ranges::max(kPhases, {}, [&](v1::Phase phase) { return at_size.Alone(phase); });
  const Pace pace = PaceOf(at_size, longest, traits);
  findings
      .Add("bottleneck",
           fmt::format("Alone, one job takes {} to send, {} to compute and {} to receive, {}.",
                       FormatSeconds(at_size.Alone(v1::PHASE_SEND)),
                       FormatSeconds(at_size.Alone(v1::PHASE_COMPUTE)),
                       FormatSeconds(at_size.Alone(v1::PHASE_RECEIVE)), pace.conclusion))
      .Advise(pace.advice)
      .Subject("phase", NameOf(longest))
      .Value("send_seconds", at_size.Alone(v1::PHASE_SEND))
      .Value("compute_seconds", at_size.Alone(v1::PHASE_COMPUTE))
      .Value("receive_seconds", at_size.Alone(v1::PHASE_RECEIVE));
}

void ExplainPipeline(const SizeResults& at_size, Findings& findings) {
  const v1::Measurement& m = *at_size.pipeline;
  findings
      .Add(
          "pipeline_efficiency",
          fmt::format(
              "The best pipeline, {}, takes {}: {} of the speed of the textbook ideal ({}), and {} "
              "of the model that knows how the two directions share the link ({}).",
              NameOf(m.strategy()), TimeOf(m), Percent(m.ideal_seconds() / m.median_seconds()),
              FormatSeconds(m.ideal_seconds()), Percent(m.predicted_seconds() / m.median_seconds()),
              FormatSeconds(m.predicted_seconds())))
      .Advise(at_size.IsCallBound()
                  ? "The rest is mostly the cost of calls and hand-overs between engines; larger "
                    "jobs spread it thinner."
                  : "")
      .Subject(m, {"strategy"})
      .Value("of_ideal", m.ideal_seconds() / m.median_seconds())
      .Value("of_model", m.predicted_seconds() / m.median_seconds());

  if (std::abs(StretchOf(m) - 1) > kMostDistortion) return;
  std::map<v1::Phase, double> mean;
  for (const v1::PhaseSpan& span : m.timeline())
    mean[span.phase()] += (span.end_seconds() - span.start_seconds()) / m.jobs();
  if (mean.size() != kPhases.size()) return;
  std::vector<std::string> parts;
  parts.reserve(kPhases.size());
  for (const v1::Phase phase : kPhases) {
    parts.push_back(fmt::format("{} {} ({:+.0f}%)", NameOf(phase), FormatSeconds(mean[phase]),
                                (mean[phase] / at_size.Alone(phase) - 1) * 100));
  }
  FindingBuilder finding = findings.Add(
      "overlapped_phases",
      fmt::format(
          "While overlapped and traced, a job's phases average {} against their times alone.",
          ListInWords(parts)));
  for (const v1::Phase phase : kPhases) finding.Value(NameOf(phase) + "_seconds", mean[phase]);
}

void ExplainDistortion(const SizeResults& at_size, bool stretched, Findings& findings) {
  const Results distorted = at_size.results.Where([&](const v1::Measurement& m) {
    return !m.timeline().empty() && (StretchOf(m) - 1) * (stretched ? 1 : -1) > kMostDistortion;
  });
  if (distorted.empty()) return;
  std::vector<std::string> parts;
  for (const v1::Measurement* m : distorted)
    parts.push_back(
        fmt::format("{} ({})", NameOf(m->strategy()), Percent(std::abs(StretchOf(*m) - 1))));
  FindingBuilder finding =
      findings.Add(stretched ? "timeline_stretched" : "timeline_compressed",
                   fmt::format("For {}, the timeline is {} for {}: it comes from a traced pass "
                               "that {} than the measured time.",
                               JobsOf(distorted.front()), stretched ? "stretched" : "compressed",
                               ListInWords(parts), stretched ? "took longer" : "ended sooner"));
  finding.Advise("Take the order of the steps from such a timeline, and not their durations.")
      .Subject(distorted.front(), {"elements"});
  for (const v1::Measurement* m : distorted) finding.Value(NameOf(m->strategy()), StretchOf(*m));
}

struct MappedReason {
  std::string cause;
  std::string words;
  std::string advice;
};

MappedReason ReasonFor(const v1::Measurement& mapped, bool wins) {
  const bool rereads = mapped.link_bytes() > mapped.bytes();
  const std::string asks = fmt::format("asks for {} a job over the link where copying moves {}",
                                       FormatBytes(mapped.link_bytes() / mapped.jobs()),
                                       FormatBytes(mapped.bytes() / mapped.jobs()));
  if (wins && rereads)
    return {
        "no-copies",
        "having no copy to start or wait for saves more than rereading costs, though the kernel " +
            asks};
  if (wins)
    return {"single-pass",
            "each byte crosses the link once, both ways at the same time as the "
            "arithmetic, with no copy to start or wait for"};
  if (mapped.link_bytes() / mapped.jobs() < kSmallJobBytes)
    return {"latency",
            "jobs this small are bound by the latency of launches and of the link, and mapped "
            "kernels wait out both one after another"};
  if (rereads)
    return {"rereads", "the kernel rereads its inputs, and " + asks,
            "Map only data that a kernel touches once."};
  return {"single-pass",
          "each byte crosses the link only once, but the kernel's own reads and "
          "writes use the link less well than copies do"};
}

void ExplainMapped(const SizeResults& at_size, Findings& findings) {
  const v1::Measurement& mapped = *at_size.mapped;
  const v1::Measurement* copying =
      at_size.results
          .Where([](const v1::Measurement& m) {
            return m.has_strategy() && m.strategy() != v1::STRATEGY_MAPPED;
          })
          .Fastest();
  if (copying != nullptr) {
    const bool wins = mapped.median_seconds() < copying->median_seconds();
    const bool clear = wins ? IsClearlyFaster(mapped, *copying) : IsClearlyFaster(*copying, mapped);
    const MappedReason reason = ReasonFor(mapped, wins);
    const std::string tie =
        DifferWithinNoise(mapped, *copying) ? ", which is within the noise" : "";
    findings
        .Add(wins ? "mapped_wins" : "mapped_loses",
             fmt::format("Mapped memory is {} {}{}.",
                         RatioInWords(mapped.median_seconds(), copying->median_seconds()),
                         NameOf(copying->strategy()), clear ? ": " + reason.words : tie))
        .Advise(clear ? reason.advice : "")
        .Subject("cause", reason.cause)
        .Value("link_bytes", mapped.link_bytes())
        .Value("slowdown", mapped.median_seconds() / copying->median_seconds());
  }
  findings.Add("mapped_output",
               "Mapped output is in host memory when the kernel ends: the CPU found it right after "
               "a synchronise, with no copy.");
}

void ExplainMappedGrowth(const SizeResults& small, const SizeResults& large, Findings& findings) {
  if (small.mapped == nullptr || small.pinned == nullptr || large.mapped == nullptr ||
      large.pinned == nullptr)
    return;
  const auto slowdown = [](const SizeResults& at_size) {
    return at_size.mapped->median_seconds() / at_size.pinned->median_seconds();
  };
  std::string outlook = slowdown(large) < 0.9 * slowdown(small)
                            ? "so it gains as the problem grows"
                            : "so a larger problem does not help it";
  if (IsClearlyFaster(*large.mapped, *large.pinned)) {
    outlook = IsClearlyFaster(*small.mapped, *small.pinned) ? "so it wins at both sizes"
                                                            : "so it wins on the larger problem";
  }
  findings
      .Add("mapped_growth",
           fmt::format("Mapped memory is {} serial pinned for {}, and {} serial pinned for {}, {}.",
                       RatioInWords(slowdown(small), 1), JobsOf(*small.mapped),
                       RatioInWords(slowdown(large), 1), JobsOf(*large.mapped), outlook))
      .Value("small_slowdown", slowdown(small))
      .Value("large_slowdown", slowdown(large));
}

void ExplainSerialisation(const SizeResults& at_size, const GpuTraits& traits, Findings& findings) {
  const auto with_most_streams = [&](v1::Strategy strategy) {
    const Results curve =
        at_size.results.Where([&](const v1::Measurement& m) { return m.strategy() == strategy; });
    return curve.empty() ? nullptr : &curve.back();
  };
  const v1::Measurement* streams = with_most_streams(v1::STRATEGY_STREAMS);
  const v1::Measurement* mistake = with_most_streams(v1::STRATEGY_DEFAULT_STREAM);
  const v1::Measurement* lanes = with_most_streams(v1::STRATEGY_LANES);
  if (streams != nullptr && mistake != nullptr && streams->jobs() > 1 &&
      IsClearlyFaster(*streams, *mistake)) {
    findings
        .Add("default_stream", fmt::format("Leaving the receives on the default stream takes {} "
                                           "instead of {}, since that stream waits for all others.",
                                           TimeOf(*mistake), TimeOf(*streams)))
        .Advise("Give every copy its job's stream.");
  }
  if (traits.copy_engines < 2 && at_size.pipeline != nullptr) {
    findings.Warn(
        "one_copy_engine",
        fmt::format("This GPU has one copy engine, so sends and receives take turns, and no "
                    "pipeline can beat their sum of {}.",
                    FormatSeconds(at_size.pipeline->jobs() * (at_size.Alone(v1::PHASE_SEND) +
                                                              at_size.Alone(v1::PHASE_RECEIVE)))));
  }
  if (streams != nullptr && streams->streams() > traits.hardware_queues) {
    const bool seen = lanes != nullptr && IsClearlyFaster(*lanes, *streams);
    std::string effect = "so unrelated jobs can hold each other up";
    if (lanes != nullptr)
      effect = seen ? fmt::format("which may be why they take {} where three lanes take {}",
                                  TimeOf(*streams), TimeOf(*lanes))
                    : "though three lanes were not clearly faster here";
    findings
        .Add("shared_queues", fmt::format("{} streams share {} hardware queues, {}.",
                                          streams->streams(), traits.hardware_queues, effect))
        .Advise(seen || lanes == nullptr
                    ? "Use fewer streams, or raise CUDA_DEVICE_MAX_CONNECTIONS."
                    : "");
  }
}

void ExplainTuning(const Results& size, Findings& findings) {
  const Results confirmed =
      size.Where([](const v1::Measurement& m) { return m.tuning() == v1::TUNING_CONFIRMED; });
  if (confirmed.empty()) return;
  const v1::Measurement& winner = *confirmed.Fastest();
  const v1::Measurement& plain = confirmed.front();
  const size_t trials =
      size.Where([](const v1::Measurement& m) { return m.tuning() == v1::TUNING_TRIAL; }).size();
  findings
      .Add("tuned",
           fmt::format(
               "Of {} tried, {} is best on fresh samples at {}, {} a plain pipeline of {} ({}).",
               Counted(trials, "setting"), SettingOf(winner), TimeOf(winner),
               RatioInWords(winner.median_seconds(), plain.median_seconds()),
               Counted(plain.streams(), "stream"), TimeOf(plain)))
      .Advise(HowTo(winner))
      .Subject(winner, {"strategy", "jobs", "streams", "elements"})
      .Value("seconds", winner.median_seconds())
      .Value("chunk_bytes", winner.bytes() / winner.jobs())
      .Value("plain_seconds", plain.median_seconds());
}

}  // namespace

void ExplainOverlap(const Evidence& evidence, Findings& findings) {
  const std::vector<Results> sizes = EachSize(evidence.results());
  if (sizes.empty()) return;
  // The first size is explained in full; the others add their winners and the trend.
  const SizeResults first(sizes.front());
  if (first.best == nullptr) return;
  ExplainBest(first, findings);
  ExplainCounts(evidence.results(), findings);
  if (std::ranges::all_of(kPhases,
                          [&](v1::Phase phase) { return first.results.Of(phase) != nullptr; })) {
    ExplainBottleneck(first, evidence.gpu.traits, findings);
    if (first.pipeline != nullptr) ExplainPipeline(first, findings);
    ExplainSerialisation(first, evidence.gpu.traits, findings);
  }
  if (first.mapped != nullptr) ExplainMapped(first, findings);
  if (sizes.size() > 1) ExplainMappedGrowth(first, SizeResults(sizes.back()), findings);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (const SizeResults at_size(sizes[i]); i > 0 && at_size.best != nullptr)
      ExplainBest(at_size, findings);
    for (const bool stretched : {true, false})
      ExplainDistortion(SizeResults(sizes[i]), stretched, findings);
    ExplainTuning(sizes[i], findings);
  }
}

}  // namespace gpuferry
