#include "lib/output/document/timelines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "lib/model/cases.h"
#include "lib/model/fixes.h"

namespace gpuferry::output {

std::string NameOfTimeline(const v1::Measurement& traced) {
  if (traced.has_fix()) return NameOfCase(traced);
  return traced.chunked() ? SettingOf(traced) : StrategyOf(traced);
}

double EndOf(const v1::Measurement& traced) {
  double end = 0;
  for (const v1::PhaseSpan& span : traced.timeline()) end = std::max(end, span.end_seconds());
  return end;
}

std::string DistortionOf(const v1::Measurement& traced) {
  const double excess = EndOf(traced) / traced.median_seconds() - 1;
  if (!std::isfinite(excess) || std::abs(excess) <= 0.1) return "";
  return fmt::format("{} by {:.0f}%", excess > 0 ? "stretched" : "compressed",
                     std::abs(excess) * 100);
}

}  // namespace gpuferry::output
