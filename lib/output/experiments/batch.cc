#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

std::string TitleOf(const v1::Measurement& m) {
  return fmt::format("Time for a batch of {} {}, {} memory", FormatCount(m.copies()), WayOf(m),
                     NameOf(m.memory()));
}

void TabulateBatch(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  tables.Of(m.gpu(), TitleOf(m), {"each", Align::kRight}, Role::kSweep)
      .Put({FormatBytes(PieceOf(m)), std::to_string(m.bytes())}, {NameOf(m.strategy())},
           TimeCell(m));
}

void ChartBatch(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  charts.Add({GpuPrefix(run, m) + TitleOf(m), "each", Quantity::kBytes, Quantity::kSeconds},
             NameOf(m.strategy()), static_cast<double>(PieceOf(m)), m);
}

}  // namespace

extern const View kBatchView = {
    .name = v1::EXPERIMENT_BATCH, .tabulate = TabulateBatch, .chart = ChartBatch};

}  // namespace gpuferry::output
