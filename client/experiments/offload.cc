#include <array>

#include "client/experiments/view.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"

namespace gpuferry {
namespace {

constexpr std::array kFlags = std::to_array<FieldFlag>({
    {v1::OffloadSpec::kSizesFieldNumber, kSizesFlag},
    {v1::OffloadSpec::kSizesFieldNumber, kSizeFlag},
    {v1::OffloadSpec::kWorkloadsFieldNumber, kWorkloadFlag},
    {v1::OffloadSpec::kDtypesFieldNumber, kDtypeFlag},
    {v1::OffloadSpec::kStrategiesFieldNumber, kStrategyFlag},
    {v1::OffloadSpec::kOperationsPerByteFieldNumber, kOpsPerByteFlag},
    {v1::OffloadSpec::kElementsFieldNumber,
     {"--elements", ValueKind::kCounts, "Elements in each array, such as 1k..32M"}},
    {v1::OffloadSpec::kIterationsFieldNumber,
     {"--iterations", ValueKind::kCounts, "Kernel runs between the copies"}},
    {v1::OffloadSpec::kAllocationsFieldNumber,
     {"--allocation", ValueKind::kList, "once, each-call"}},
});

std::string WorkOf(const v1::Run& run, const v1::Measurement& m) {
  return fmt::format("{}{} {}", GpuPrefix(run, m), NameOf(m.dtype()), NameOf(m.workload()));
}

void Tabulate(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  const bool iterated = run.spec().offload().iterations_size() > 1 || m.iterations() > 1;
  const bool allocates = m.allocation() == v1::ALLOCATION_EACH_CALL;
  const std::string title = WorkOf(run, m) + (allocates ? ", output allocated on each call" : "");
  const std::string row =
      FormatCount(m.elements()) + (iterated ? fmt::format(" x {}", m.iterations()) : "");
  tables.At(title, {iterated ? "elements x steps" : "elements", Align::kRight})
      .Put({row}, {NameOf(m.strategy())}, TimeCell(m));
}

void AddToCharts(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  if (m.allocation() == v1::ALLOCATION_EACH_CALL && run.spec().offload().allocations_size() > 1)
    return;
  const std::string work = WorkOf(run, m);
  charts.Add({fmt::format("Break-even by size: {}, {}", work, Counted(m.iterations(), "iteration")),
              "elements", Quantity::kCount, Quantity::kSeconds},
             NameOf(m.strategy()), static_cast<double>(m.elements()), m);
  charts.Add(
      {fmt::format("Break-even by iterations: {}, {} elements", work, FormatCount(m.elements())),
       "iterations", Quantity::kCount, Quantity::kSeconds},
      NameOf(m.strategy()), m.iterations(), m);
}

}  // namespace

extern const View kOffloadView = {
    .name = v1::EXPERIMENT_OFFLOAD, .flags = kFlags, .tabulate = Tabulate, .chart = AddToCharts};

}  // namespace gpuferry
