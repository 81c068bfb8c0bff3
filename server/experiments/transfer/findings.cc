#include "server/experiments/transfer/findings.h"

#include "lib/model/links.h"
#include "server/experiments/core/common_findings.h"

namespace gpuferry {
namespace {

// Smaller buffers fit in a GPU's cache.
constexpr uint64_t kCacheDefeatingBytes = 256 * kMiB;
constexpr uint64_t kLatencyBoundBytes = 8 * kKiB;

// "pinned memory", "pinned memory and the copy kernel", or "the copy engine".
std::string MethodInWords(const v1::Measurement& m) {
  std::vector<std::string> parts;
  if (m.has_memory()) parts.push_back(NameOf(m.memory()) + " memory");
  if (m.engine() == v1::ENGINE_KERNEL) parts.emplace_back("the copy kernel");
  if (m.engine() == v1::ENGINE_STAGED) parts.emplace_back("staging");
  return parts.empty() ? "the copy engine" : ListInWords(parts);
}

Results AtLargestSize(const Results& results) {
  return results.empty() ? results : results.Like(results.back(), {"bytes"});
}

void ExplainPeak(const v1::Measurement& peak, uint64_t largest, const v1::Link& link,
                 Findings& findings) {
  std::string note;
  std::string advice;
  const std::optional<double> raw = RawBytesPerSecond(link);
  if (peak.direction() == v1::DIRECTION_D2D) {
    note = ", counting each byte once";
    if (peak.bytes() < kCacheDefeatingBytes)
      advice = "Copies this small can fit the GPU's cache; use 256 MiB or more for memory's speed.";
  } else if (peak.memory() == v1::MEMORY_FRESH || peak.memory() == v1::MEMORY_FRESH_HUGE) {
    advice = "Page faults limit this speed; add --memory pinned to measure the link.";
  } else if (largest < kLinkFillingBytes) {
    advice = "Copies this small do not show the link's speed; use 64 MiB or more for that.";
  } else if (raw && peak.bytes_per_second() <= *raw) {
    note = fmt::format(": {} of the {} that {} can carry", Percent(peak.bytes_per_second() / *raw),
                       FormatRate(*raw), DescribeLink(link));
  }
  findings
      .Add("peak_bandwidth", "Bandwidth {} peaks at {}, with {} at {}{}.", DirectionInWords(peak),
           RateOf(peak), MethodInWords(peak), FormatBytes(peak.bytes()), note)
      .Advise(advice)
      .Subject(peak, {"direction", "memory", "engine"})
      .Value("bytes_per_second", peak.bytes_per_second())
      .Value("bytes", peak.bytes());
}

void ExplainRamp(const Results& one_way, const v1::Measurement& peak, Findings& findings) {
  const Results curve = one_way.Like(peak, {"memory", "engine", "call"});
  if (curve.size() < 3 || curve.back().bytes() < kLinkFillingBytes) return;
  const auto reaching = [&](double share) {
    const double rate = share * peak.bytes_per_second();
    return curve.First([&](const auto& m) { return m.bytes_per_second() >= rate; })->bytes();
  };
  if (reaching(0.9) == curve.front().bytes()) return;
  findings
      .Add("size_for_peak", "Copies {} reach half of the peak bandwidth at {}, and 90% at {}.",
           DirectionInWords(peak), FormatBytes(reaching(0.5)), FormatBytes(reaching(0.9)))
      .AdviseIf(peak.direction() == v1::DIRECTION_H2D,
                "Batch small copies into ones of " + FormatBytes(reaching(0.9)) + " or more.")
      .Subject(peak, {"direction"})
      .Value("half_peak_bytes", reaching(0.5))
      .Value("ninety_percent_bytes", reaching(0.9));
}

void ExplainLatency(const Results& one_way, Findings& findings) {
  if (one_way.front().bytes() > kLatencyBoundBytes) return;
  const Results smallest = one_way.Like(one_way.front(), {"bytes"});
  const Results waited = smallest.With(v1::CALL_WAITED);
  const v1::Measurement& best = *(waited.empty() ? smallest : waited).Fastest();
  findings
      .Add("small_copy_latency", "A copy of {} {} takes {} {}, with {}.", FormatBytes(best.bytes()),
           DirectionInWords(best), TimeOf(best),
           waited.empty() ? "back to back" : "from the call until it has arrived",
           MethodInWords(best))
      .Subject(best, {"direction", "memory", "engine", "call", "clock"})
      .Value("seconds", best.median_seconds())
      .Value("bytes", best.bytes());
}

void ExplainDuplex(const Results& largest, Findings& findings) {
  for (const Results& pair : largest.GroupedBy({"memory", "engine", "call"})) {
    if (pair.size() != 2) continue;
    findings
        .Add("duplex_bandwidth",
             "Copying both ways at once with {} gives {} to the GPU and {} back.",
             MethodInWords(pair.front()), RateOf(pair.front()), RateOf(pair.back()))
        .Subject(pair.front(), {"memory", "engine", "call"})
        .Value("h2d_bytes_per_second", pair.front().bytes_per_second())
        .Value("d2h_bytes_per_second", pair.back().bytes_per_second());
  }
}

void ExplainStaging(const Results& largest, Findings& findings) {
  const v1::Measurement* staged = largest.Of(v1::MEMORY_PAGEABLE, v1::ENGINE_STAGED);
  const v1::Measurement* plain = largest.Of(v1::MEMORY_PAGEABLE, v1::ENGINE_COPY);
  if (staged == nullptr || plain == nullptr) return;
  findings
      .Add("staging_gain",
           "For {} of pageable memory {}, staging is {} as cudaMemcpy ({} against {}).",
           FormatBytes(staged->bytes()), DirectionInWords(*staged), SpeedInWords(staged, plain),
           RateOf(*staged), RateOf(*plain))
      .AdviseIf(IsClearlyFaster(staged, plain) && staged->direction() == v1::DIRECTION_H2D,
                "Where memory cannot be pinned, link gpuferry's StagedCopier.")
      .Subject(*staged, {"direction"})
      .Value("speedup", Speedup(staged, plain));
}

void ExplainFreshPages(const Results& largest, Findings& findings) {
  const v1::Measurement* touched = largest.Of(v1::MEMORY_PAGEABLE, v1::ENGINE_COPY);
  for (const v1::Memory memory : {v1::MEMORY_FRESH, v1::MEMORY_FRESH_HUGE}) {
    const v1::Measurement* fresh = largest.Of(memory, v1::ENGINE_COPY);
    const v1::Measurement* staged = largest.Of(memory, v1::ENGINE_STAGED);
    if (fresh == nullptr) continue;
    findings
        .Add("fresh_pages", "Receiving {} into fresh {}pages runs at {}{}.{}",
             FormatBytes(fresh->bytes()), memory == v1::MEMORY_FRESH ? "" : "huge ", RateOf(*fresh),
             touched ? ", " + SpeedInWords(fresh, touched) + " as into touched ones" : "",
             staged ? " Staging gives " + RateOf(*staged) + "." : "")
        .AdviseIf(IsClearlyFaster(touched, fresh),
                  "Receive into one buffer that you keep, and not into a new array each time.")
        .Subject(*fresh, {"memory"})
        .Value("bytes_per_second", fresh->bytes_per_second())
        .Value("slowdown", Speedup(touched, fresh))
        .Value("staging_speedup", Speedup(staged, fresh));
  }
}

void AnswerPeaks(const GpuOutcome& gpu, Answer& answer) {
  const std::vector<const v1::Finding*> found = gpu.All({"peak_bandwidth"});
  const auto method = [&](size_t i) { return MethodInWords(*gpu.results.NamedBy(*found[i])); };
  std::vector<std::string> peaks;
  for (size_t i = 0; i < found.size(); ++i) {
    const v1::Measurement& copy = *gpu.results.NamedBy(*found[i]);
    const double rate = ValueOf(*found[i], "bytes_per_second");
    answer.values["peak_" + NameOf(copy.direction()) + "_bytes_per_second"] = rate;
    peaks.push_back(FormatRate(rate) + " " + DirectionInWords(copy));
    // A method is named once, after the last peak that has it.
    if (i + 1 == found.size() || method(i + 1) != method(i)) peaks.back() += " with " + method(i);
  }
  if (!peaks.empty()) answer.sentences.push_back("Bandwidth peaks at " + ListInWords(peaks) + ".");
}

}  // namespace

void ExplainTransfer(const Evidence& evidence, Findings& findings) {
  const Results all = evidence.results();
  if (all.empty()) return;
  for (const Results& curve :
       AtLargestSize(all).GroupedBy({"direction", "duplex", "memory", "engine", "call"})) {
    const v1::Measurement& m = curve.front();
    const std::string what =
        fmt::format("{} {}{} with {}", FormatBytes(m.bytes()), DirectionInWords(m),
                    m.duplex() ? " in duplex" : "", MethodInWords(m));
    ExplainCurve(curve, Count::kStreams, what, findings);
  }
  // The other findings are about the fewest streams.
  const Results results =
      all.Like(*std::ranges::min(all, {}, &v1::Measurement::streams), {"streams"});
  const Results simplex = results.Except(&v1::Measurement::duplex);
  for (const Results& one_way : simplex.GroupedBy({"direction"})) {
    const Results largest = AtLargestSize(one_way);
    // Within the GPU, only the largest size is likely to be out of the cache.
    const bool within = one_way.front().direction() == v1::DIRECTION_D2D;
    const v1::Measurement& peak = *(within ? largest : one_way).HighestRate();
    ExplainPeak(peak, one_way.back().bytes(), NarrowestLink(evidence.gpu.device), findings);
    ExplainRamp(one_way, peak, findings);
    ExplainLatency(one_way, findings);
    ExplainStaging(largest, findings);
    ExplainFreshPages(largest, findings);
  }
  ExplainDuplex(AtLargestSize(results.Where(&v1::Measurement::duplex)), findings);
  ExplainPinning(simplex, findings);
}

Answer AnswerTransfer(const GpuOutcome& gpu) {
  Answer answer;
  if (const v1::Finding* streams = gpu.First("streams_needed")) {
    answer.sentences.push_back(streams->message());
    answer.values["streams"] = ValueOf(*streams, "streams");
  }
  if (const v1::Finding* fresh = gpu.First("fresh_pages")) {
    answer.sentences.push_back(fresh->message());
    answer.values["fresh_bytes_per_second"] = ValueOf(*fresh, "bytes_per_second");
  }
  // Someone who compares kinds of call is asking where pinning starts to pay, and not for the peak.
  const bool pinning_first = gpu.spec.transfer().calls_size() > 1;
  if (pinning_first) AnswerPinning(gpu, answer);
  AnswerPeaks(gpu, answer);
  if (const v1::Finding* staging = gpu.First("staging_gain")) {
    const double speedup = answer.values["staging_speedup"] = ValueOf(*staging, "speedup");
    answer.sentences.push_back(fmt::format("For pageable memory {}, staging is {} as cudaMemcpy.",
                                           DirectionInWords(*gpu.results.NamedBy(*staging)),
                                           SpeedInWords(speedup)));
  }
  if (!pinning_first) AnswerPinning(gpu, answer);
  if (const v1::Finding* duplex = gpu.First("duplex_bandwidth")) {
    answer.sentences.push_back(duplex->message());
    for (const auto& [name, value] : duplex->values()) answer.values["duplex_" + name] = value;
  }
  return answer;
}

}  // namespace gpuferry
