#include "server/experiments/core/quality.h"

#include <algorithm>

namespace gpuferry {

void ExplainQuality(const Evidence& evidence, Findings& findings) {
  const Results results = evidence.results();
  if (const size_t count = results.Where(&v1::Measurement::disturbed).size(); count > 0) {
    // Another process can only slow a GPU, so it takes nothing from a pass.
    const bool passed =
        std::ranges::count(findings.list(), v1::VERDICT_PASS, &v1::Finding::verdict) > 0;
    findings
        .Add("disturbed",
             fmt::format("Another process was on the GPU during {} of {}, {}.", count,
                         Counted(results.size(), "measurement"),
                         passed ? "and it passed even so" : "so they may be too slow"),
             passed ? v1::SEVERITY_INFO : v1::SEVERITY_WARNING)
        .Advise(passed ? "" : "Run again when the GPU is free.")
        .Value("measurements", count);
  }
  if (evidence.gpu.traits.launches_block) {
    findings
        .Warn(
            "launch_blocking",
            "CUDA_LAUNCH_BLOCKING is set, so kernels overlap with nothing, duplex figures are not "
            "those of a full link, and device-clock figures include the time to queue the work.")
        .Advise("Unset it in the daemon's environment.");
  } else if (evidence.gpu.gate_failed) {
    findings
        .Warn("gate_failed",
              "The GPU could not be held while work was queued, so device-clock figures include "
              "the time to queue it.")
        .Advise("Look for a profiler or debugger on the worker, or an overloaded CPU.");
  }
  const Results loose = results.Where([](const v1::Measurement& m) {
    return m.has_ci_low_seconds() &&
           (m.ci_high_seconds() - m.ci_low_seconds()) / 2 > 0.1 * m.median_seconds();
  });
  if (loose.size() * 4 > results.size()) {
    findings
        .Warn("noisy", fmt::format("{} of {} are uncertain by more than 10%.", loose.size(),
                                   Counted(results.size(), "measurement")))
        .Advise("Quieten the host, or allow more samples with --case-time.")
        .Value("measurements", loose.size());
  }
}

}  // namespace gpuferry
