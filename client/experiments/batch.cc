#include <array>

#include "client/experiments/shared_tables.h"
#include "client/experiments/view.h"
#include "common/base/units.h"
#include "common/model/cases.h"
#include "common/model/names.h"

namespace gpuferry {
namespace {

constexpr std::array kFlags = std::to_array<FieldFlag>({
    {v1::BatchSpec::kSizesFieldNumber, kSizesFlag},
    {v1::BatchSpec::kSizesFieldNumber, kSizeFlag},
    {v1::BatchSpec::kCopiesFieldNumber, {"--copies", ValueKind::kCount, "Pieces, each of --sizes"}},
    {v1::BatchSpec::kDirectionsFieldNumber, kDirectionFlag},
    {v1::BatchSpec::kMemoriesFieldNumber, kMemoryFlag},
    {v1::BatchSpec::kStrategiesFieldNumber, kStrategyFlag},
});

std::string TitleOf(const v1::Measurement& m) {
  return fmt::format("Time for a batch of {} {}, {} memory", FormatCount(m.copies()), WayOf(m),
                     NameOf(m.memory()));
}

void Tabulate(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  tables.Of(m.gpu(), TitleOf(m), {"each", Align::kRight}, Role::kSweep)
      .Put({FormatBytes(PieceOf(m)), std::to_string(m.bytes())}, {NameOf(m.strategy())},
           TimeCell(m));
}

void AddToCharts(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  charts.Add({GpuPrefix(run, m) + TitleOf(m), "each", Quantity::kBytes, Quantity::kSeconds},
             NameOf(m.strategy()), static_cast<double>(PieceOf(m)), m);
}

// One call on pinned memory is as steady as any copy of its size.
double Drift(const v1::Measurement& m) {
  const bool one_call = m.strategy() == v1::STRATEGY_2D || m.strategy() == v1::STRATEGY_GATHER;
  return one_call ? UsualDrift(m) : kCpuBoundDrift;
}

// Large pieces show only the link.
bool IsHeadline(const v1::Measurement& m) {
  return m.strategy() == v1::STRATEGY_ONE_BY_ONE && PieceOf(m) <= 4 * kKiB;
}

}  // namespace

extern const View kBatchView = {.name = v1::EXPERIMENT_BATCH,
                                .flags = kFlags,
                                .tabulate = Tabulate,
                                .chart = AddToCharts,
                                .drift = Drift,
                                .is_headline = IsHeadline};

}  // namespace gpuferry
