#include <array>

#include "client/experiments/shared_tables.h"
#include "client/experiments/view.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"

namespace gpuferry {
namespace {

constexpr std::array kFlags = std::to_array<FieldFlag>({
    {v1::OverlapSpec::kSizesFieldNumber, kSizesFlag},
    {v1::OverlapSpec::kSizesFieldNumber, kSizeFlag},
    {v1::OverlapSpec::kWorkloadFieldNumber, kWorkloadFlag},
    {v1::OverlapSpec::kDtypeFieldNumber, kDtypeFlag},
    {v1::OverlapSpec::kStrategiesFieldNumber, kStrategyFlag},
    {v1::OverlapSpec::kOperationsPerByteFieldNumber, kOpsPerByteFlag},
    {v1::OverlapSpec::kJobsFieldNumber,
     {"--jobs", ValueKind::kCount, "Independent jobs, each of --sizes"}},
    {v1::OverlapSpec::kStreamsFieldNumber,
     {"--streams", ValueKind::kCount, "Streams, or buffers in the ring"}},
    {v1::OverlapSpec::kTuneSecondsFieldNumber,
     {"--tune", ValueKind::kTime, "Search strategy, chunk size and stream count for 10 s", "10s"}},
    {v1::OverlapSpec::kTuneSecondsFieldNumber,
     {"--tune-time", ValueKind::kTime, "The same for this long"}},
});

constexpr std::array kMinorFindings = std::to_array<std::string_view>(
    {"pipeline_efficiency", "overlapped_phases", "shared_queues", "mapped_output"});

void Tabulate(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  if (m.tuning() == v1::TUNING_TRIAL) return;
  const std::string work = fmt::format("{} {}, {} elements: ", NameOf(m.dtype()),
                                       NameOf(m.workload()), FormatCount(m.elements()));
  if (m.has_phase()) return TabulatePhase(work + "one job's phases alone", m, tables);
  const std::string what =
      m.has_tuning() ? "the best settings, measured again" : Counted(m.jobs(), "job");
  TabulateStrategy(work + what, m, /*show_chunks=*/m.has_tuning(), tables);
}

}  // namespace

extern const View kOverlapView = {.name = v1::EXPERIMENT_OVERLAP,
                                  .flags = kFlags,
                                  .tabulate = Tabulate,
                                  .minor_findings = kMinorFindings};

}  // namespace gpuferry
