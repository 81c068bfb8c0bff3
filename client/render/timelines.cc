#include "client/render/timelines.h"

#include <algorithm>

#include "client/experiments/layout.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"

namespace gpuferry {

std::vector<Timelines> TimelinesOf(const v1::Run& run) {
  std::vector<Timelines> groups;
  for (const v1::Measurement& m : run.measurements()) {
    if (!(EndOf(m) > 0)) continue;
    const std::string title =
        fmt::format("{}Timeline of {}, {} elements", GpuPrefix(run, m),
                    Counted(m.jobs(), NameOf(m.workload()) + " job"), FormatCount(m.elements()));
    auto group = std::ranges::find(groups, title, &Timelines::title);
    if (group == groups.end()) group = groups.insert(group, {title});
    group->strategies.push_back(&m);
  }
  return groups;
}

double EndOf(const v1::Measurement& traced) {
  double end = 0;
  for (const v1::PhaseSpan& span : traced.timeline()) end = std::max(end, span.end_seconds());
  return end;
}

}  // namespace gpuferry
