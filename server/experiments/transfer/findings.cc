#include "server/experiments/transfer/findings.h"

#include "lib/model/checks.h"
#include "lib/model/links.h"
#include "lib/model/run.h"
#include "server/experiments/core/curves.h"
#include "server/experiments/transfer/crossover.h"

namespace gpuferry {
namespace {

// Smaller buffers fit in a GPU's cache.
constexpr uint64_t kCacheDefeatingBytes = 256 * kMiB;
constexpr uint64_t kSmallCopyBytes = 8 * kKiB;

void ExplainPeak(const v1::Measurement& peak, uint64_t largest, const v1::Link& link,
                 Findings& findings) {
  std::string message =
      fmt::format("Bandwidth {} peaks at {}, with {} at {}", DirectionInWords(peak), RateOf(peak),
                  MethodInWords(peak), FormatBytes(peak.bytes()));
  std::string advice;
  const std::optional<double> raw = RawBytesPerSecond(link);
  if (peak.direction() == v1::DIRECTION_D2D) {
    message += ", counting each byte once";
    if (peak.bytes() < kCacheDefeatingBytes)
      advice =
          "At this size the GPU's cache can serve the copy; use 256 MiB or more for the speed of "
          "its memory.";
  } else if (peak.memory() == v1::MEMORY_FRESH || peak.memory() == v1::MEMORY_FRESH_HUGE) {
    advice = "Page faults set this pace; add --memory pinned for the link's.";
  } else if (largest < kLinkFillingBytes) {
    advice = "Copies this small do not show the link's speed; use 64 MiB or more for that.";
  } else if (raw && peak.bytes_per_second() <= *raw) {
    message +=
        fmt::format(": {} of the {} that {} can carry", Percent(peak.bytes_per_second() / *raw),
                    FormatRate(*raw), DescribeLink(link));
  }
  findings.Add("peak_bandwidth", message + ".")
      .Advise(advice)
      .Subject(peak, {"direction", "memory", "engine"})
      .Value("bytes_per_second", peak.bytes_per_second())
      .Value("bytes", peak.bytes());
}

void ExplainRamp(const Results& one_way, const v1::Measurement& peak, Findings& findings) {
  const Results curve = one_way.Where([&](const v1::Measurement& m) {
    return m.memory() == peak.memory() && m.engine() == peak.engine() && m.call() == peak.call();
  });
  if (curve.size() < 3 || curve.back().bytes() < kLinkFillingBytes) return;
  const auto reaching = [&](double share) {
    return curve
        .First([&](const v1::Measurement& m) {
          return m.bytes_per_second() >= share * peak.bytes_per_second();
        })
        ->bytes();
  };
  if (reaching(0.9) == curve.front().bytes()) return;
  findings
      .Add("size_for_peak",
           fmt::format(
               "Of the sizes measured, copies {} first reach half of that at {} and 90% at {}.",
               DirectionInWords(peak), FormatBytes(reaching(0.5)), FormatBytes(reaching(0.9))))
      .Advise(peak.direction() == v1::DIRECTION_H2D
                  ? fmt::format("Batch small copies into ones of {} or more.",
                                FormatBytes(reaching(0.9)))
                  : "")
      .Subject(peak, {"direction"})
      .Value("half_peak_bytes", reaching(0.5))
      .Value("ninety_percent_bytes", reaching(0.9));
}

void ExplainLatency(const Results& one_way, Findings& findings) {
  const uint64_t smallest = one_way.front().bytes();
  if (smallest > kSmallCopyBytes) return;
  const Results small =
      one_way.Where([&](const v1::Measurement& m) { return m.bytes() == smallest; });
  const Results waited =
      small.Where([](const v1::Measurement& m) { return m.call() == v1::CALL_WAITED; });
  const v1::Measurement& best = *(waited.empty() ? small : waited).Fastest();
  findings
      .Add("small_copy_latency",
           fmt::format("A copy of {} {} takes {} {}, with {}.", FormatBytes(smallest),
                       DirectionInWords(best), TimeOf(best),
                       waited.empty() ? "in a series" : "from the call until it has arrived",
                       MethodInWords(best)))
      .Subject(best, {"direction", "memory", "engine", "call", "clock"})
      .Value("seconds", best.median_seconds())
      .Value("bytes", smallest);
}

void ExplainDuplex(const Results& results, Findings& findings) {
  const Results duplex = results.Where(&v1::Measurement::duplex);
  if (duplex.empty()) return;
  const Results largest =
      duplex.Where([&](const v1::Measurement& m) { return m.bytes() == duplex.back().bytes(); });
  for (const Results& pair : largest.GroupedBy({"memory", "engine", "call"})) {
    if (pair.size() != 2) continue;
    findings
        .Add("duplex_bandwidth",
             fmt::format("With both directions busy and {}, {} go to the GPU and {} come back.",
                         MethodInWords(pair.front()), RateOf(pair.front()), RateOf(pair.back())))
        .Subject(pair.front(), {"memory", "engine", "call"})
        .Value("h2d_bytes_per_second", pair.front().bytes_per_second())
        .Value("d2h_bytes_per_second", pair.back().bytes_per_second());
  }
}

void ExplainStaging(const Results& one_way, Findings& findings) {
  const Results pageable = one_way.Where([&](const v1::Measurement& m) {
    return m.memory() == v1::MEMORY_PAGEABLE && m.bytes() == one_way.back().bytes();
  });
  const v1::Measurement* staged =
      pageable.First([](const v1::Measurement& m) { return m.engine() == v1::ENGINE_STAGED; });
  const v1::Measurement* plain =
      pageable.First([](const v1::Measurement& m) { return m.engine() == v1::ENGINE_COPY; });
  if (staged == nullptr || plain == nullptr) return;
  findings
      .Add("staging_gain",
           fmt::format("For {} of pageable memory {}, staging is {} cudaMemcpy ({} against {}).",
                       FormatBytes(staged->bytes()), DirectionInWords(*staged),
                       RatioInWords(staged->median_seconds(), plain->median_seconds()),
                       RateOf(*staged), RateOf(*plain)))
      .Advise(IsClearlyFaster(*staged, *plain) && staged->direction() == v1::DIRECTION_H2D
                  ? "Where memory cannot be pinned, link gpuferry's StagedCopier."
                  : "")
      .Subject(*staged, {"direction"})
      .Value("speedup", plain->median_seconds() / staged->median_seconds());
}

// At the largest size, against pageable memory that was touched.
void ExplainFreshPages(const Results& one_way, Findings& findings) {
  const Results largest =
      one_way.Where([&](const v1::Measurement& m) { return m.bytes() == one_way.back().bytes(); });
  const auto find = [&](v1::Memory memory, v1::Engine engine) {
    return largest.First(
        [&](const v1::Measurement& m) { return m.memory() == memory && m.engine() == engine; });
  };
  for (const v1::Memory memory : {v1::MEMORY_FRESH, v1::MEMORY_FRESH_HUGE}) {
    const v1::Measurement* fresh = find(memory, v1::ENGINE_COPY);
    if (fresh == nullptr) continue;
    const v1::Measurement* touched = find(v1::MEMORY_PAGEABLE, v1::ENGINE_COPY);
    const v1::Measurement* staged = find(memory, v1::ENGINE_STAGED);
    std::string message = fmt::format("Into fresh {}pages, {} come back at {}",
                                      memory == v1::MEMORY_FRESH ? "" : "huge ",
                                      FormatBytes(fresh->bytes()), RateOf(*fresh));
    if (touched != nullptr)
      message += fmt::format(", {} into touched ones",
                             RatioInWords(fresh->median_seconds(), touched->median_seconds()));
    if (staged != nullptr) message += "; staged, at " + RateOf(*staged);
    FindingBuilder finding = findings.Add("fresh_pages", message + ".");
    finding.Subject(*fresh, {"memory"}).Value("bytes_per_second", fresh->bytes_per_second());
    if (touched != nullptr)
      finding.Value("slowdown", fresh->median_seconds() / touched->median_seconds());
    if (staged != nullptr)
      finding.Value("staging_speedup", fresh->median_seconds() / staged->median_seconds());
    if (touched != nullptr && IsClearlyFaster(*touched, *fresh))
      finding.Advise("Receive into one buffer that you keep, and not into a new array each time.");
  }
}

void ExplainStreams(const Results& results, Findings& findings) {
  const Results largest =
      results.Where([&](const v1::Measurement& m) { return m.bytes() == results.back().bytes(); });
  for (const Results& curve :
       largest.GroupedBy({"direction", "duplex", "memory", "engine", "call"})) {
    const v1::Measurement& m = curve.front();
    ExplainCurve(curve, Count::kStreams,
                 fmt::format("{} {}{} with {}", FormatBytes(m.bytes()), DirectionInWords(m),
                             m.duplex() ? " in duplex" : "", MethodInWords(m)),
                 findings);
  }
}

}  // namespace

std::string MethodInWords(const v1::Measurement& m) {
  std::vector<std::string> parts;
  if (m.has_memory()) parts.push_back(NameOf(m.memory()) + " memory");
  if (m.engine() == v1::ENGINE_KERNEL) parts.emplace_back("the copy kernel");
  if (m.engine() == v1::ENGINE_STAGED) parts.emplace_back("staging");
  return parts.empty() ? "the copy engine" : ListInWords(parts);
}

void ExplainTransfer(const Evidence& evidence, Findings& findings) {
  const Results all = evidence.results();
  if (all.empty()) return;
  ExplainStreams(all, findings);
  // The rest is said of the fewest streams.
  const uint32_t fewest = std::ranges::min(all, {}, &v1::Measurement::streams)->streams();
  const Results results =
      all.Where([&](const v1::Measurement& m) { return m.streams() == fewest; });
  for (const Results& one_way : results.Where([](const v1::Measurement& m) { return !m.duplex(); })
                                    .GroupedBy({"direction"})) {
    // Within the GPU, only the largest size is likely to be out of the cache.
    const bool within = one_way.front().direction() == v1::DIRECTION_D2D;
    const v1::Measurement& peak = *one_way
                                       .Where([&](const v1::Measurement& m) {
                                         return !within || m.bytes() == one_way.back().bytes();
                                       })
                                       .HighestRate();
    ExplainPeak(peak, one_way.back().bytes(), NarrowestLink(evidence.gpu.device), findings);
    ExplainRamp(one_way, peak, findings);
    ExplainLatency(one_way, findings);
    ExplainStaging(one_way, findings);
    ExplainFreshPages(one_way, findings);
  }
  ExplainDuplex(results, findings);
  ExplainPinning(results, findings);
}

}  // namespace gpuferry
