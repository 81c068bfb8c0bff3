#include "server/experiments/core/common_findings.h"

#include <algorithm>

namespace gpuferry {
namespace {

// Its times for each byte, so that different amounts of work can be compared.
v1::Measurement PerByte(const v1::Measurement& m) {
  const auto bytes = static_cast<double>(m.bytes());
  v1::Measurement scaled;
  scaled.set_median_seconds(m.median_seconds() / bytes);
  if (m.has_ci_low_seconds()) scaled.set_ci_low_seconds(m.ci_low_seconds() / bytes);
  if (m.has_ci_high_seconds()) scaled.set_ci_high_seconds(m.ci_high_seconds() / bytes);
  return scaled;
}

}  // namespace

void ExplainQuality(const Evidence& evidence, Findings& findings) {
  const Results results = evidence.results();
  const std::string all = Counted(results.size(), "measurement");
  if (const size_t count = results.Where(&v1::Measurement::disturbed).size(); count > 0) {
    // Another process can only slow a GPU, so a pass still stands.
    const bool passed =
        std::ranges::count(findings.list(), v1::VERDICT_PASS, &v1::Finding::verdict) > 0;
    findings
        .Add("disturbed", "Another process was on the GPU during {} of {}, {}.", count, all,
             passed ? "and it passed even so" : "so they may be too slow")
        .AdviseIf(!passed, "Run again when the GPU is free.")
        .Value("measurements", count)
        ->set_severity(passed ? v1::SEVERITY_INFO : v1::SEVERITY_WARNING);
  }
  if (evidence.gpu.traits.launches_block) {
    findings
        .Warn("launch_blocking",
              "CUDA_LAUNCH_BLOCKING is set, so kernels do not overlap, duplex runs do not fill the "
              "link, and device-clock figures include the time to queue the work.")
        .Advise("Unset it in the daemon's environment.");
  } else if (evidence.gpu.gate_failed) {
    findings
        .Warn("gate_failed",
              "The GPU could not be paused while work was queued, so device-clock figures include "
              "the time to queue it.")
        .Advise("Look for a profiler or debugger on the worker, or an overloaded CPU.");
  }
  const Results noisy = results.Where([](const v1::Measurement& m) {
    return (m.ci_high_seconds() - m.ci_low_seconds()) / 2 > 0.1 * m.median_seconds();
  });
  if (noisy.size() * 4 > results.size()) {
    findings.Warn("noisy", "{} of {} are uncertain by more than 10%.", noisy.size(), all)
        .Advise("Stop other work on the host, or allow more samples with --case-time.")
        .Value("measurements", noisy.size());
  }
}

void ExplainCurve(const Results& curve, Count counted, const std::string& what,
                  Findings& findings) {
  if (curve.size() < 2) return;
  const bool jobs = counted == Count::kJobs;
  const auto count = [&](const v1::Measurement& m) {
    return std::max(jobs ? m.jobs() : m.streams(), 1U);
  };
  const v1::Measurement best = PerByte(*curve.HighestRate());
  const v1::Measurement& enough = *curve.First([&](const v1::Measurement& m) {
    const v1::Measurement each = PerByte(m);
    return !IsClearlyFaster(&best, &each);
  });
  const char* stream = counted == Count::kBuffers ? "ring buffer" : "stream";
  const std::string amount = Counted(count(enough), jobs ? "job" : stream);
  const double speedup = enough.bytes_per_second() / curve.front().bytes_per_second();
  const std::string gain = fmt::format("{} as {}{}", SpeedInWords(speedup), count(curve.front()),
                                       jobs ? ", per job" : "");
  std::string words = fmt::format("{} are enough: they are {}", amount, gain);
  // A stream for each job is the most that there can be.
  const bool rising = &enough == &curve.back() && (jobs || enough.streams() != enough.jobs());
  if (rising) words = fmt::format("{} are {}, and more may be faster still", amount, gain);
  if (&enough == &curve.front()) {
    words = fmt::format("{} {} enough: {} are {}", amount, count(enough) == 1 ? "is" : "are",
                        count(curve.back()),
                        SpeedInWords(curve.back().bytes_per_second() / enough.bytes_per_second()));
  }
  findings.Add(jobs ? "jobs_needed" : "streams_needed", "For {}, {}.", what, words)
      .Subject(enough, {"strategy", "direction", "memory"})
      .Value(jobs ? "jobs" : "streams", count(enough))
      .Value("speedup", speedup);
}

}  // namespace gpuferry
