#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

void TabulateFile(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  if (m.phase() == v1::PHASE_WRITE) return;
  Pivot& table = tables.Of(m.gpu(),
                           fmt::format("{} from the file, through the GPU and back to host memory",
                                       FormatBytes(m.bytes())),
                           {"strategy"});
  const Pivot::Label row = {NameOf(m.strategy())};
  if (m.has_phase())
    return table.Put(row, {m.phase() == v1::PHASE_SETUP ? "set-up time" : "first read from disk"},
                     TimeCell(m));
  const std::string passes = Counted(m.iterations(), "pass");
  table.Put(row, {"time for " + passes}, TimeCell(m));
  table.Put(row, {"GB/s for " + passes}, RateCell(m));
}

void ChartFile(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  if (m.has_phase()) return;
  charts.Add({GpuPrefix(run, m) + "Time by passes, without set-up", "passes", Quantity::kCount,
              Quantity::kSeconds},
             NameOf(m.strategy()), m.iterations(), m);
}

}  // namespace

extern const View kFileView = {
    .name = v1::EXPERIMENT_FILE, .tabulate = TabulateFile, .chart = ChartFile};

}  // namespace gpuferry::output
