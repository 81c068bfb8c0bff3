// A profiler's trace, through to its diagnosis.
#include <sys/mman.h>

#include "lib/analysis/trace/diagnosis.h"
#include "lib/analysis/trace/read_trace.h"
#include "lib/base/files.h"
#include "lib/model/fixes.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  const Fd file(memfd_create("trace", 0));
  Require(WriteAll(file.get(), input).ok());
  absl::StatusOr<trace::Trace> trace =
      trace::ReadTrace(fmt::format("/proc/self/fd/{}", file.get()));
  if (!Accepted(trace.status())) return;
  const v1::Profile profile = trace::Diagnose(*std::move(trace), {})->replay.profile();
  Require(profile.step_seconds() > 0 && !profile.operations().empty() &&
          profile.operations_size() <= kMostOperations);
  for (const v1::Operation& each : profile.operations()) {
    Require(each.profiler_seconds() >= 0 && each.profiler_seconds() <= each.host_seconds() &&
            each.pageable_seconds() >= 0 && each.pageable_seconds() <= each.host_seconds() &&
            each.staging_seconds() <= each.pageable_seconds() && each.refill_seconds() >= 0 &&
            each.refill_seconds() <= each.pageable_seconds());
  }
}

}  // namespace gpuferry
