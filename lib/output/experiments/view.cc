#include "lib/output/experiments/view.h"

#include <algorithm>
#include <unordered_map>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/shapes.h"
#include "lib/output/experiments/published.h"

namespace gpuferry::output {

void TabulateCase(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  tables.Of(m.gpu(), NameOf(m.experiment()), {"case"})
      .Put({DescribeCase(m), CaseKey(m)}, {"time"}, TimeCell(m));
}

const View& ViewOf(v1::Experiment experiment) {
  static constexpr View kDefault = {v1::EXPERIMENT_UNSPECIFIED};
  const auto found = std::ranges::find(AllViews(), experiment, &View::name);
  return found == AllViews().end() ? kDefault : **found;
}

std::vector<RunTable> AllTablesOf(const v1::Run& run) {
  Tables tables(run);
  if (const auto prepare = ViewOf(ExperimentOf(run.spec())).prepare_tables) prepare(run, tables);
  // An imported run can hold the measurements of several experiments.
  for (const v1::Measurement& m : run.measurements())
    ViewOf(m.experiment()).tabulate(run, m, tables);
  TabulatePublished(run, tables);
  return tables.All();
}

std::vector<Grid> TablesOf(const v1::Run& run) {
  std::vector<Grid> grids;
  for (RunTable& table : AllTablesOf(run)) {
    if (table.gpu) table.grid.title = fmt::format("GPU {}: {}", *table.gpu, table.grid.title);
    if (table.role != Role::kSummary) grids.push_back(std::move(table.grid));
  }
  return grids;
}

std::vector<Chart> ChartsOf(const v1::Run& run) {
  Charts charts;
  for (const v1::Measurement& m : run.measurements()) {
    const auto chart = ViewOf(m.experiment()).chart;
    if (chart != nullptr && IsMeasured(m)) chart(run, m, charts);
  }
  return charts.Take();
}

std::vector<Timelines> TimelinesOf(const v1::Run& run) {
  std::vector<Timelines> groups;
  std::unordered_map<std::string, size_t> places;
  for (const v1::Measurement& m : run.measurements()) {
    if (!(EndOf(m) > 0)) continue;
    std::string work =
        fmt::format("{}, {}", Counted(m.jobs(), NameOf(m.workload()) + " job"), SizeInWords(m));
    if (m.chunked()) work = ArrayOf(m);
    if (m.has_fix()) work = "one replayed step";
    const std::string title =
        fmt::format("{}Timeline of {}{}", GpuPrefix(run, m), work, WithKernel(m));
    const auto [place, added] = places.try_emplace(title, groups.size());
    if (added) groups.push_back({title});
    groups[place->second].strategies.push_back(&m);
  }
  return groups;
}

}  // namespace gpuferry::output
