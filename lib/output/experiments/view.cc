#include "lib/output/experiments/view.h"

#include <algorithm>

#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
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

}  // namespace gpuferry::output
