#include "server/experiments/overlap/findings.h"

#include <algorithm>
#include <cmath>

#include "lib/model/cases.h"
#include "lib/model/strategy_code.h"
#include "server/experiments/core/common_findings.h"
#include "server/experiments/pipelines/strategies.h"
#include "server/experiments/pipelines/strategy_advice.h"

namespace gpuferry {
namespace {

// A timeline whose length is further than this from the measured time is misleading.
constexpr double kMostDistortion = 0.1;
// The most time that one job's calls and hand-overs between engines can take.
constexpr double kMostCallSeconds = 50e-6;
// Moving fewer bytes than this takes less time than the call that starts it.
constexpr uint64_t kSmallJobBytes = 64 * kKiB;

double SecondsAlone(const SizeResults& size, v1::Phase phase) {
  return size.results.Of(phase)->median_seconds();
}

// Whether a pipeline takes much longer than its phases explain.
bool TrailsModel(const v1::Measurement* pipeline) {
  return pipeline != nullptr && pipeline->predicted_seconds() < 0.8 * pipeline->median_seconds();
}

void ExplainBest(const SizeResults& size, Findings& findings) {
  const v1::Measurement* best = size.best;
  std::vector<std::string> comparisons;
  for (const v1::Measurement* serial : {size.pinned, size.pageable}) {
    if (serial == nullptr) continue;
    if (serial != best)
      comparisons.push_back(SpeedInWords(best, serial) + " as serial " +
                            NameOf(serial->strategy()));
  }
  const bool alone = size.results.Where(&v1::Measurement::has_strategy).size() == 1;
  findings
      .Add("best_strategy", "For {}, {} {} {}{}{}.", JobsOf(*best), NameOf(best->strategy()),
           alone ? "takes" : "is fastest at", TimeOf(*best), comparisons.empty() ? "" : ": ",
           ListInWords(comparisons))
      .Advise(AdviceOn(size))
      .Subject(*best, {"strategy", "elements", "kernel_seconds"})
      .Value("seconds", best->median_seconds())
      .Value("speedup", Speedup(best, size.pinned));
}

// How many streams and jobs a pipeline needs at this size.
void ExplainCounts(const SizeResults& size, const Results& all, Findings& findings) {
  const Results pipelines = size.results.Where(&v1::Measurement::has_streams);
  if (pipelines.empty()) return;
  // Plain streams are what a list of streams asks about, unless another strategy clearly wins.
  const v1::Measurement* plain = pipelines.With(v1::STRATEGY_STREAMS).Fastest();
  const v1::Measurement& best =
      *(plain == nullptr || IsClearlyFaster(pipelines.Fastest(), plain) ? pipelines.Fastest()
                                                                        : plain);
  const std::string with = " with the strategy " + NameOf(best.strategy());
  ExplainCurve(pipelines.With(best.strategy()), UsesRing(best) ? Count::kBuffers : Count::kStreams,
               JobsOf(best) + with, findings);

  const Results same_job =
      all.Like(best, {"strategy", "memory", "shape", "kernel_seconds", "tuning"})
          .Where([&](const auto& m) {
            return m.elements() / m.jobs() == best.elements() / best.jobs();
          });
  std::vector<v1::Measurement> fastest;
  for (const Results& jobs : same_job.GroupedBy({"jobs"})) fastest.push_back(*jobs.Fastest());
  ExplainCurve(Results(fastest), Count::kJobs,
               NameOf(best.workload()) + " of " + JobSizeOf(best) + with, findings);
}

void ExplainBottleneck(const SizeResults& size, const GpuTraits& traits, Findings& findings) {
  const auto alone = [&](v1::Phase phase) { return SecondsAlone(size, phase); };
  const v1::Phase longest = std::ranges::max(kJobPhases, {}, alone);
  const double send = alone(v1::PHASE_SEND);
  const double compute = alone(v1::PHASE_COMPUTE);
  const double receive = alone(v1::PHASE_RECEIVE);
  const uint32_t jobs = size.best->jobs();
  std::string conclusion = "so " + NameOf(longest) + " is the bottleneck";
  std::string advice;
  if (jobs == 1) {
    conclusion = "so " + NameOf(longest) + " is the longest";
    advice = "One job overlaps with nothing; raise --jobs, or split it with --tune.";
  } else if (size.pipeline && size.pipeline->streams() == 1 && !UsesRing(*size.pipeline)) {
    conclusion = "and one stream does them one after another";
    advice = "Overlap them with more --streams.";
  } else if (TrailsModel(size.pipeline)) {
    conclusion =
        fmt::format("but the best pipeline averages {} a job, which is more than they explain",
                    FormatSeconds(size.pipeline->median_seconds() / jobs));
  } else {
    const bool copies_add_up = traits.copy_engines < 2 && send + receive > compute;
    if (copies_add_up) conclusion = "so the copies, which take turns, are the bottleneck";
    advice = longest == v1::PHASE_COMPUTE && !copies_add_up
                 ? "Once copies overlap, only a faster kernel helps."
                 : "Once copies overlap, only moving fewer bytes helps.";
    if (size.best->bytes() / jobs < kSmallJobBytes && alone(longest) < kMostCallSeconds)
      advice = "These times are mostly latency; batch the jobs into fewer, larger ones.";
  }
  findings
      .Add("bottleneck", "Alone, one job takes {} to send, {} to compute and {} to receive, {}.",
           FormatSeconds(send), FormatSeconds(compute), FormatSeconds(receive), conclusion)
      .Advise(advice)
      .Subject("phase", NameOf(longest))
      .Value("send_seconds", send)
      .Value("compute_seconds", compute)
      .Value("receive_seconds", receive);
}

void ExplainPipeline(const SizeResults& size, Findings& findings) {
  const v1::Measurement& m = *size.pipeline;
  const double of_ideal = m.ideal_seconds() / m.median_seconds();
  const double of_model = m.predicted_seconds() / m.median_seconds();
  findings
      .Add(
          "pipeline_efficiency",
          "The best pipeline, {}, takes {}. That is {} of the ideal speed ({}), or {} of the speed "
          "predicted when sends and receives slow each other ({}).",
          NameOf(m.strategy()), TimeOf(m), Percent(of_ideal), FormatSeconds(m.ideal_seconds()),
          Percent(of_model), FormatSeconds(m.predicted_seconds()))
      .AdviseIf(TrailsModel(&m) &&
                    m.median_seconds() - m.predicted_seconds() < kMostCallSeconds * m.jobs(),
                "The rest is mostly the cost of calls, which matters less for larger jobs.")
      .Subject(m, {"strategy"})
      .Value("of_ideal", of_ideal)
      .Value("of_model", of_model);

  if (std::abs(StretchOf(m) - 1) > kMostDistortion) return;
  std::map<v1::Phase, double> mean;
  for (const v1::PhaseSpan& span : m.timeline())
    mean[span.phase()] += (span.end_seconds() - span.start_seconds()) / m.jobs();
  if (mean.size() != kJobPhases.size()) return;
  std::vector<std::string> parts(kJobPhases.size());
  std::ranges::transform(kJobPhases, parts.begin(), [&](v1::Phase phase) {
    return fmt::format("{} to {} ({:+.0f}%)", FormatSeconds(mean[phase]), NameOf(phase),
                       (mean[phase] / SecondsAlone(size, phase) - 1) * 100);
  });
  FindingBuilder finding = findings.Add(
      "overlapped_phases", "In the pipeline, a job takes {}, compared with running alone.",
      ListInWords(parts));
  for (const auto& [phase, seconds] : mean) finding.Value(NameOf(phase) + "_seconds", seconds);
}

void ExplainDistortion(const SizeResults& size, bool stretched, Findings& findings) {
  const Results distorted = size.results.Where([&](const v1::Measurement& m) {
    return !m.timeline().empty() && (StretchOf(m) - 1) * (stretched ? 1 : -1) > kMostDistortion;
  });
  if (distorted.empty()) return;
  std::vector<std::string> parts;
  for (const v1::Measurement* m : distorted)
    parts.push_back(Percent(std::abs(StretchOf(*m) - 1)) + " for " + NameOf(m->strategy()));
  FindingBuilder finding = findings.Add(
      stretched ? "timeline_stretched" : "timeline_compressed",
      "For {}, the timeline is {} than the measured time: by {}. It comes from a separate pass.",
      JobsOf(distorted.front()), stretched ? "longer" : "shorter", ListInWords(parts));
  finding.Advise("Read the order of the steps from it, and not their durations.")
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
  const std::string rereading =
      fmt::format("the kernel rereads its inputs and moves {} a job over the link instead of {}",
                  FormatBytes(mapped.link_bytes() / mapped.jobs()),
                  FormatBytes(mapped.bytes() / mapped.jobs()));
  if (wins && rereads) return {"no-copies", "it has no copies to wait for, although " + rereading};
  if (wins) return {"single-pass", "each byte crosses the link once, while the kernel runs"};
  if (mapped.link_bytes() / mapped.jobs() < kSmallJobBytes)
    return {"latency", "such small jobs mostly wait for the launch, and then for the link"};
  if (rereads) return {"rereads", rereading, "Map only data that a kernel touches once."};
  return {"single-pass", "a kernel's reads and writes use the link less well than copies do"};
}

void ExplainMapped(const SizeResults& size, Findings& findings) {
  const v1::Measurement* mapped = size.mapped;
  const v1::Measurement* copying =
      size.results.Where([&](const auto& m) { return m.has_strategy() && &m != mapped; }).Fastest();
  if (copying != nullptr) {
    const bool wins = Speedup(mapped, copying) > 1;
    const bool clear = IsClearlyFaster(mapped, copying) || IsClearlyFaster(copying, mapped);
    const MappedReason reason = ReasonFor(*mapped, wins);
    const char* tie = DifferWithinNoise(mapped, copying) ? ", which is within the noise" : "";
    findings
        .Add(wins ? "mapped_wins" : "mapped_loses", "Mapped memory is {} as {}{}.",
             SpeedInWords(mapped, copying), NameOf(copying->strategy()),
             clear ? ": " + reason.words : tie)
        .Advise(clear ? reason.advice : "")
        .Subject("cause", reason.cause)
        .Value("link_bytes", mapped->link_bytes())
        .Value("slowdown", Speedup(copying, mapped));
  }
  findings.Add("mapped_output",
               "Mapped output needs no copy: the CPU found it correct after a synchronise.");
}

void ExplainMappedGrowth(const SizeResults& small, const SizeResults& large, Findings& findings) {
  const double before = Speedup(small.pinned, small.mapped);
  const double after = Speedup(large.pinned, large.mapped);
  if (std::isnan(before) || std::isnan(after)) return;
  std::string outlook =
      after < 0.9 * before ? "it gains as the problem grows" : "a larger problem does not help it";
  if (IsClearlyFaster(large.mapped, large.pinned)) {
    outlook = IsClearlyFaster(small.mapped, small.pinned) ? "it wins at both sizes"
                                                          : "it wins on the larger problem";
  }
  findings
      .Add("mapped_growth", "Mapped memory is {} as serial pinned for {}, and {} for {}, so {}.",
           SpeedInWords(1 / before), JobsOf(*small.mapped), SpeedInWords(1 / after),
           JobSizeOf(*large.mapped), outlook)
      .Value("small_slowdown", before)
      .Value("large_slowdown", after);
}

void ExplainSerialisation(const SizeResults& size, const GpuTraits& traits, Findings& findings) {
  const auto with_most_streams = [&](v1::Strategy strategy) {
    const Results curve = size.results.With(strategy);
    return curve.empty() ? nullptr : &curve.back();
  };
  const v1::Measurement* streams = with_most_streams(v1::STRATEGY_STREAMS);
  const v1::Measurement* mistake = with_most_streams(v1::STRATEGY_DEFAULT_STREAM);
  const v1::Measurement* lanes = with_most_streams(v1::STRATEGY_LANES);
  if (IsClearlyFaster(streams, mistake) && streams->jobs() > 1) {
    findings
        .Add("default_stream",
             "Receiving on the default stream takes {} instead of {}, since it waits for all "
             "others.",
             TimeOf(*mistake), TimeOf(*streams))
        .Advise("Give every copy its job's stream.");
  }
  if (traits.copy_engines < 2 && size.pipeline != nullptr) {
    const double copies =
        SecondsAlone(size, v1::PHASE_SEND) + SecondsAlone(size, v1::PHASE_RECEIVE);
    findings.Warn("one_copy_engine",
                  "This GPU has one copy engine, so sends and receives take turns, and no pipeline "
                  "can beat their sum of {}.",
                  FormatSeconds(size.pipeline->jobs() * copies));
  }
  if (streams == nullptr || streams->streams() <= traits.hardware_queues) return;
  const bool seen = IsClearlyFaster(lanes, streams);
  std::string effect = lanes == nullptr ? "so unrelated jobs can hold each other up"
                                        : "though three lanes were not clearly faster here";
  if (seen)
    effect = fmt::format("which may be why they take {} where three lanes take {}",
                         TimeOf(*streams), TimeOf(*lanes));
  findings
      .Add("shared_queues", "{} streams share {} hardware queues, {}.", streams->streams(),
           traits.hardware_queues, effect)
      .AdviseIf(seen || lanes == nullptr,
                "Use fewer streams, or raise CUDA_DEVICE_MAX_CONNECTIONS.");
}

void ExplainTuning(const Results& tuning, Findings& findings) {
  const Results confirmed = tuning.With(v1::TUNING_CONFIRMED);
  if (confirmed.empty()) return;
  const v1::Measurement& winner = *confirmed.Fastest();
  const v1::Measurement& plain = confirmed.front();
  findings
      .Add("tuned",
           "Of {} tried, {} is best. Measured again, it takes {}, {} as a plain pipeline of {} "
           "({}).",
           Counted(tuning.With(v1::TUNING_TRIAL).size(), "setting"), SettingOf(winner),
           TimeOf(winner), SpeedInWords(&winner, &plain), Counted(plain.streams(), "stream"),
           TimeOf(plain))
      .Advise(HowTo(winner))
      .Subject(winner, {"strategy", "jobs", "streams", "elements"})
      .Value("seconds", winner.median_seconds())
      .Value("chunk_bytes", winner.bytes() / winner.jobs())
      .Value("plain_seconds", plain.median_seconds());
}

void ExplainCode(const SizeResults& size, const Evidence& evidence, Findings& findings) {
  const v1::Measurement* tuned = size.tuning.With(v1::TUNING_CONFIRMED).Fastest();
  const v1::Measurement& m = tuned != nullptr ? *tuned : size.Advised();
  findings
      .Add(kCodeFinding,
           "'gpuferry code{}' prints the setting to use, {}, as a whole CUDA program.",
           evidence.all.size() > 1 ? fmt::format(" --gpu {}", m.gpu()) : "", SettingOf(m))
      .Subject(m, {"strategy", "memory", "jobs", "streams", "elements", "shape", "kernel_seconds",
                   "tuning"})
      ->set_sketch(CodeSketchOf(m, /*pin_first=*/false));
}

// The first size is explained in full, and the last adds the trend.
void ExplainJobs(const std::vector<SizeResults>& sizes, const Evidence& evidence,
                 Findings& findings) {
  const SizeResults& first = sizes.front();
  ExplainCounts(first, evidence.results(), findings);
  if (std::ranges::all_of(kJobPhases,
                          [&](auto phase) { return first.results.Of(phase) != nullptr; })) {
    ExplainBottleneck(first, evidence.gpu.traits, findings);
    if (first.pipeline != nullptr) ExplainPipeline(first, findings);
    ExplainSerialisation(first, evidence.gpu.traits, findings);
  }
  if (first.mapped != nullptr) ExplainMapped(first, findings);
  if (evidence.spec.overlap().kernel_seconds_size() < 2 && sizes.size() > 1)
    ExplainMappedGrowth(first, sizes.back(), findings);
}

bool IsUnpinned(const v1::Measurement& m) { return m.memory() == v1::MEMORY_PAGEABLE; }

}  // namespace

SizeResults::SizeResults(const Results& size)
    : tuning(size.Where(&v1::Measurement::has_tuning)),
      unpinned(size.Except(&v1::Measurement::has_tuning).Where(IsUnpinned)),
      results(size.Except(&v1::Measurement::has_tuning).Except(IsUnpinned)),
      best(results.Where(&v1::Measurement::has_strategy).Fastest()),
      pipeline(results.Where(&v1::Measurement::has_ideal_seconds).Fastest()),
      pageable(results.Of(v1::STRATEGY_PAGEABLE)),
      pinned(results.Of(v1::STRATEGY_PINNED)),
      mapped(results.Of(v1::STRATEGY_MAPPED)) {}

const v1::Measurement& SizeResults::Advised() const {
  const v1::Measurement* fastest =
      IsClearlyFaster(unpinned.Fastest(), best) ? unpinned.Fastest() : best;
  const auto good = [&](const v1::Measurement& m) { return !IsClearlyFaster(fastest, &m); };
  for (const v1::Measurement* serial : {pageable, pinned}) {
    if (serial != nullptr && good(*serial)) return *serial;
  }
  // The fewest chunks come first.
  const Results& peers = IsUnpinned(*fastest) ? unpinned : results;
  return fastest->chunked() ? *peers.With(fastest->strategy()).First(good) : *fastest;
}

std::vector<SizeResults> EachSize(const Results& results) {
  const auto is_cut = [](const v1::Measurement& m) { return m.has_tuning() || m.chunked(); };
  uint32_t most = 0;
  for (const v1::Measurement* m : results.Except(is_cut)) most = std::max(most, m->jobs());
  const std::vector<Results> sizes =
      results.Where([&](const auto& m) { return is_cut(m) || m.jobs() == most; })
          .GroupedBy({"elements", "shape", "kernel_seconds"});
  return {sizes.begin(), sizes.end()};
}

std::string AdviceOn(const SizeResults& size) {
  const v1::Measurement& m = size.Advised();
  if (!size.tuning.empty() || (&m == size.pageable && !size.unpinned.empty())) return "";
  const bool simpler = !m.chunked() && &m != size.best && !m.has_streams();
  return (simpler ? "Serial copies are about as fast, and simpler. " : "") + HowTo(m);
}

void ExplainOverlap(const Evidence& evidence, Findings& findings) {
  const std::vector<SizeResults> sizes = EachSize(evidence.results());
  if (sizes.empty() || sizes.front().best == nullptr) return;
  const bool chunked = sizes.front().best->chunked();
  for (const SizeResults& size : sizes) {
    if (size.best == nullptr) continue;
    chunked ? ExplainBestChunks(size, findings) : ExplainBest(size, findings);
    ExplainUnpinned(size, findings);
    if (&size == &sizes.front()) ExplainCode(size, evidence, findings);
    if (chunked) ExplainFloor(size, findings);
    if (!chunked && &size == &sizes.front()) ExplainJobs(sizes, evidence, findings);
  }
  for (const SizeResults& size : sizes) {
    if (const v1::Measurement* kernel = size.results.Of(v1::PHASE_COMPUTE))
      ExplainCalibration(*kernel, kernel->kernel_seconds(), findings);
    for (const bool stretched : {true, false}) ExplainDistortion(size, stretched, findings);
    ExplainTuning(size.tuning, findings);
  }
}

}  // namespace gpuferry
