#include "server/experiments/pipelines/strategy_advice.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/model/shapes.h"

namespace gpuferry {

std::string JobSizeOf(const v1::Measurement& m) {
  const std::string& shape = m.shape();
  return shape.empty() ? FormatBytes(m.elements() / m.jobs() * ElementBytes(m.dtype())) : shape;
}

std::string JobsOf(const v1::Measurement& m) {
  if (m.chunked()) return ArrayOf(m) + WithKernel(m);
  return fmt::format("{} of {}{}", Counted(m.jobs(), NameOf(m.workload()) + " job"), JobSizeOf(m),
                     WithKernel(m));
}

std::string HowTo(const v1::Measurement& m) {
  if (m.memory() == v1::MEMORY_PAGEABLE) return "Queue each job's copies and kernel on a stream.";
  switch (m.strategy()) {
    case v1::STRATEGY_PAGEABLE:
      return "Keep the copies as they are.";
    case v1::STRATEGY_STAGED:
      return "Leave the data pageable, and copy it with gpuferry's StagedCopier.";
    case v1::STRATEGY_PINNED:
      return "Pin and reuse the host buffers, and keep the copies as they are.";
    case v1::STRATEGY_MAPPED:
      return "Pin the buffers, and let the kernel use them where they are.";
    case v1::STRATEGY_MANAGED:
      return "Use managed memory, and prefetch it each way.";
    case v1::STRATEGY_LANES:
      return "Pin the buffers, and use one stream each for sends, kernels and receives, joined by "
             "events.";
    case v1::STRATEGY_GRAPH:
      return "Pin the buffers, capture the pipeline once as a CUDA graph, and replay it.";
    default:
      return fmt::format("Pin the buffers, and queue each {}'s copies and kernel on a stream.",
                         m.chunked() ? "chunk" : "job");
  }
}

void ExplainCalibration(const v1::Measurement& kernel, double wanted_seconds, Findings& findings) {
  if (kernel.median_seconds() < 0.9 * wanted_seconds) {
    findings
        .Warn("calibration",
              "The synthetic kernel takes only {}, and could not be lengthened to {}.",
              TimeOf(kernel), FormatSeconds(wanted_seconds))
        .Advise("Beside your longer kernel, any strategy saves a smaller share of the time.");
  } else if (wanted_seconds > 0 && kernel.median_seconds() > 1.1 * wanted_seconds) {
    findings
        .Warn("calibration",
              "The synthetic kernel takes {}, since it cannot touch all the data in {}.",
              TimeOf(kernel), FormatSeconds(wanted_seconds))
        .Advise(
            "Check --kernel and the sizes; a kernel that touches only part of its input may gain "
            "more from mapped memory.");
  }
}

}  // namespace gpuferry
