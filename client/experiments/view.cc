#include "client/experiments/view.h"

#include <algorithm>

#include "client/experiments/published.h"
#include "common/base/units.h"
#include "common/model/cases.h"
#include "common/model/names.h"
#include "common/model/run.h"

namespace gpuferry {

void TabulateCase(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  tables.Of(m.gpu(), NameOf(m.experiment()), {"case"})
      .Put({DescribeCase(m), CaseKey(m)}, {"time"}, TimeCell(m));
}

// Cases that only the link limits are steady. The more of the CPU, its caches and the scheduler a
// case involves, the more it moves between runs.
double UsualDrift(const v1::Measurement& m) {
  const bool pinned = m.memory() == v1::MEMORY_PINNED || m.memory() == v1::MEMORY_WRITE_COMBINED ||
                      m.memory() == v1::MEMORY_REGISTERED;
  if (m.has_direction() && (pinned || !m.has_memory())) {
    if (m.bytes() < 16 * kMiB) return m.clock() == v1::CLOCK_HOST ? 0.12 : 0.06;
    return m.duplex() || m.all_at_once() || m.has_peer_gpu() ? 0.12 : 0.018;
  }
  // On one healthy H100, a job's send of 2 MiB took from 42 to 101 us.
  if (m.phase() == v1::PHASE_SEND && m.bytes() < 16 * kMiB) return 0.30;
  const bool cpu_bound = m.has_direction() || m.has_threads() || m.phase() == v1::PHASE_SETUP ||
                         m.strategy() == v1::STRATEGY_PAGEABLE ||
                         m.strategy() == v1::STRATEGY_STAGED ||
                         m.strategy() == v1::STRATEGY_MANAGED;
  return cpu_bound ? kCpuBoundDrift : 0.08;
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

}  // namespace gpuferry
