#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/model/shapes.h"
#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

constexpr std::array kMinorOverlapFindings = std::to_array<std::string_view>(
    {"pipeline_efficiency", "overlapped_phases", "shared_queues", "mapped_output"});

// "float32 matmul 512x512", or "float32 add, 1,024 elements a job".
std::string JobOf(const v1::Measurement& m) {
  const std::string& shape = m.shape();
  return fmt::format("{} {}{}", NameOf(m.dtype()), NameOf(m.workload()),
                     shape.empty() ? fmt::format(", {} elements a job",
                                                 FormatCount(m.elements() / std::max(m.jobs(), 1U)))
                                   : " " + shape);
}

// A serial strategy is on one stream.
void TabulateCurve(const v1::OverlapSpec& spec, const v1::Measurement& m, Tables& tables) {
  const bool by_jobs = spec.job_counts_size() > 1;
  const std::string streams = std::to_string(std::max(m.streams(), 1U));
  std::string heading = "stream count";
  std::string row = streams;
  if (by_jobs) {
    const bool both = spec.stream_counts_size() > 1;
    heading = both ? "jobs / streams" : "jobs";
    row = std::to_string(m.jobs()) + (both ? " / " + streams : "");
  }
  const std::string title =
      fmt::format("{}: time for {}", JobOf(m), by_jobs ? "all jobs" : Counted(m.jobs(), "job"));
  tables.Of(m.gpu(), title, {heading, Align::kRight}, Role::kSummary)
      .Put({row}, {NameOf(m.strategy())}, TimeCell(m));
}

void TabulateOverlap(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  if (m.tuning() == v1::TUNING_TRIAL) return;
  const v1::OverlapSpec& spec = run.spec().overlap();
  if (m.has_tuning()) {
    return TabulateStrategy(fmt::format("{} {}, {}: the best settings, measured again",
                                        NameOf(m.dtype()), NameOf(m.workload()), SizeInWords(m)),
                            m, /*show_chunks=*/true, tables);
  }
  const std::string jobs = Counted(m.jobs(), "job");
  if (m.has_phase()) {
    const std::string among = spec.job_counts_size() > 1 ? ", of " + jobs : "";
    return TabulatePhase(JobOf(m) + ": one job's phases alone" + among, m, tables);
  }
  const bool curve = spec.job_counts_size() > 1 || spec.stream_counts_size() > 1;
  if (curve) TabulateCurve(spec, m, tables);
  TabulateStrategy(JobOf(m) + ": " + jobs, m, /*show_chunks=*/false, tables,
                   curve ? Role::kDetail : Role::kMain);
}

void ChartOverlap(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  if (!m.has_strategy() || m.has_tuning()) return;
  const v1::OverlapSpec& spec = run.spec().overlap();
  const std::string prefix = GpuPrefix(run, m);
  const bool most_jobs = spec.job_counts().empty() || m.jobs() == *spec.job_counts().rbegin();
  if (m.has_streams() && spec.stream_counts_size() > 1 && most_jobs) {
    charts.Add(
        {fmt::format("{}Time by streams: {}, {}", prefix, JobOf(m), Counted(m.jobs(), "job")),
         "streams", Quantity::kCount, Quantity::kSeconds},
        NameOf(m.strategy()), m.streams(), m);
  }
  // Of several stream counts, the most.
  const bool fewer_streams = m.has_streams() && !spec.stream_counts().empty() &&
                             m.streams() < std::min(m.jobs(), *spec.stream_counts().rbegin());
  if (fewer_streams) return;
  charts.Add({fmt::format("{}Throughput by jobs: {}", prefix, JobOf(m)), "jobs", Quantity::kCount,
              Quantity::kRate},
             NameOf(m.strategy()), m.jobs(), m);
}

}  // namespace

extern const View kOverlapView = {.name = v1::EXPERIMENT_OVERLAP,
                                  .tabulate = TabulateOverlap,
                                  .chart = ChartOverlap,
                                  .minor_findings = kMinorOverlapFindings};

}  // namespace gpuferry::output
