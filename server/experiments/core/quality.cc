#include "server/experiments/core/quality.h"

#include <algorithm>

namespace gpuferry {

void ExplainQuality(const Evidence& evidence, Findings& findings) {
  const Results results = evidence.results();
  if (const size_t count = results.Where(&v1::Measurement::disturbed).size(); count > 0) {
    findings
        .Warn("disturbed",
              fmt::format("Another process used the GPU during {} of {}, so they may be too slow.",
                          count, Counted(results.size(), "measurement")))
        .Advise("Run again when the GPU is free.")
        .Value("measurements", count);
  }
  if (evidence.gpu.traits.launches_block) {
    findings
        .Warn("launch_blocking",
              "CUDA_LAUNCH_BLOCKING is set, so kernels overlap with nothing and device-clock "
              "figures include the time to queue the work.")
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
