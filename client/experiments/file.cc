#include <array>

#include "client/experiments/view.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"

namespace gpuferry {
namespace {

constexpr std::array kFlags = std::to_array<FieldFlag>({
    {v1::FileSpec::kSizeFieldNumber, kSizeFlag},
    {v1::FileSpec::kStrategiesFieldNumber, kStrategyFlag},
    {v1::FileSpec::kPathFieldNumber,
     {"--file", ValueKind::kPath,
      "A file under the daemon's --data-dir, instead of a generated one"}},
    {v1::FileSpec::kOutputFieldNumber,
     {"--output", ValueKind::kPath, "Keep the result as this new file under --data-dir"}},
    {v1::FileSpec::kDeviceMemoryFieldNumber,
     {"--device-memory", ValueKind::kSize, "The most GPU memory to use"}},
    {v1::FileSpec::kPassesFieldNumber,
     {"--passes", ValueKind::kCounts, "Times that the kernel goes over the file"}},
    {v1::FileSpec::kReadersFieldNumber, {"--readers", ValueKind::kCount, "Threads that read it"}},
});

void Tabulate(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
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

void AddToCharts(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  if (m.has_phase()) return;
  charts.Add({GpuPrefix(run, m) + "Time by passes, without set-up", "passes", Quantity::kCount,
              Quantity::kSeconds},
             NameOf(m.strategy()), m.iterations(), m);
}

// Every case goes through the page cache.
double Drift(const v1::Measurement& /*m*/) { return kCpuBoundDrift; }

}  // namespace

extern const View kFileView = {.name = v1::EXPERIMENT_FILE,
                               .flags = kFlags,
                               .tabulate = Tabulate,
                               .chart = AddToCharts,
                               .drift = Drift};

}  // namespace gpuferry
