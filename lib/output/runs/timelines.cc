#include "lib/output/runs/timelines.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "lib/base/text.h"
#include "lib/model/fixes.h"
#include "lib/model/names.h"
#include "lib/model/shapes.h"
#include "lib/output/experiments/layout.h"

namespace gpuferry::output {

std::vector<Timelines> TimelinesOf(const v1::Run& run) {
  std::vector<Timelines> groups;
  std::unordered_map<std::string, size_t> places;
  for (const v1::Measurement& m : run.measurements()) {
    if (!(EndOf(m) > 0)) continue;
    const std::string title =
        m.has_fix() ? GpuPrefix(run, m) + "Timeline of one replayed step"
                    : fmt::format("{}Timeline of {}, {}", GpuPrefix(run, m),
                                  Counted(m.jobs(), NameOf(m.workload()) + " job"), SizeInWords(m));
    const auto [place, added] = places.try_emplace(title, groups.size());
    if (added) groups.push_back({title});
    groups[place->second].strategies.push_back(&m);
  }
  return groups;
}

std::string NameOfTimeline(const v1::Measurement& traced) {
  return traced.has_fix() ? NameOfCase(traced) : NameOf(traced.strategy());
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
