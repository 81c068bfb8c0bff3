#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/model/shapes.h"
#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

constexpr std::array kMinorOverlapFindings = std::to_array<std::string_view>(
    {"pipeline_efficiency", "overlapped_phases", "shared_queues", "mapped_output"});

// "float32 matmul 512x512", "float32 add, 1,024 elements a job" or "float32 add of 128 MiB".
std::string JobOf(const v1::Measurement& m) {
  std::string size =
      fmt::format(", {} elements a job", FormatCount(m.elements() / std::max(m.jobs(), 1U)));
  if (m.chunked()) size = " of " + ArrayOf(m);
  if (m.has_shape()) size = " " + m.shape();
  return fmt::format("{} {}{}{}", NameOf(m.dtype()), NameOf(m.workload()), size, WithKernel(m));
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
      .Put({row}, {StrategyOf(m)}, TimeCell(m));
}

// "serial pinned", "mapped" or "streams (pageable)".
std::string CurveOf(const v1::Measurement& m) {
  const bool serial = !m.has_streams() && m.strategy() != v1::STRATEGY_MAPPED;
  return (serial ? "serial " : "") + StrategyOf(m);
}

void TabulateChunks(const v1::OverlapSpec& spec, const v1::Measurement& m, Tables& tables) {
  const bool both = spec.stream_counts_size() > 1;
  Pivot& table = tables.Of(m.gpu(), "Time for " + JobOf(m),
                           {both ? "chunks / streams" : "chunks", Align::kRight}, Role::kSummary);
  const Pivot::Label row = {std::to_string(m.jobs()) +
                            (both ? fmt::format(" / {}", std::max(m.streams(), 1U)) : "")};
  if (m.has_ideal_seconds()) table.Put(row, {"ideal"}, SecondsCell(m.ideal_seconds()));
  table.Put(row, {CurveOf(m)}, TimeCell(m));
  TabulateStrategy(JobOf(m), m, /*show_chunks=*/true, tables, Role::kDetail);
}

void TabulateOverlap(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  if (m.tuning() == v1::TUNING_TRIAL) return;
  const v1::OverlapSpec& spec = run.spec().overlap();
  if (m.has_tuning()) {
    return TabulateStrategy(
        fmt::format("{} {}, {}{}: the best settings, measured again", NameOf(m.dtype()),
                    NameOf(m.workload()), SizeInWords(m), WithKernel(m)),
        m, /*show_chunks=*/true, tables);
  }
  const std::string jobs = Counted(m.jobs(), "job");
  if (m.has_phase()) {
    const std::string among = spec.job_counts_size() > 1 ? ", of " + jobs : "";
    return TabulatePhase(JobOf(m) + ": one job's phases alone" + among, m, tables);
  }
  if (m.chunked()) return TabulateChunks(spec, m, tables);
  const bool curve = spec.job_counts_size() > 1 || spec.stream_counts_size() > 1;
  if (curve) TabulateCurve(spec, m, tables);
  TabulateStrategy(JobOf(m) + ": " + jobs, m, /*show_chunks=*/false, tables,
                   curve ? Role::kDetail : Role::kMain);
}

// A strategy without streams is a level line.
void ChartChunks(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  const v1::OverlapSpec& spec = run.spec().overlap();
  const Chart chart = {fmt::format("{}Time by chunks: {}", GpuPrefix(run, m), JobOf(m)), "chunks",
                       Quantity::kCount, Quantity::kSeconds};
  if (!m.has_streams()) {
    for (const uint32_t chunks : spec.chunks()) charts.Add(chart, CurveOf(m), chunks, m);
    return;
  }
  if (m.has_ideal_seconds()) {
    v1::Measurement ideal;
    ideal.set_median_seconds(m.ideal_seconds());
    charts.Add(chart, "ideal", m.jobs(), ideal);
  }
  if (spec.stream_counts_size() < 2) charts.Add(chart, StrategyOf(m), m.jobs(), m);
  for (const uint32_t streams : spec.stream_counts()) {
    if (spec.stream_counts_size() > 1 && std::min(streams, m.jobs()) == m.streams())
      charts.Add(chart, fmt::format("{} x{}", StrategyOf(m), streams), m.jobs(), m);
  }
}

void ChartOverlap(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  if (!m.has_strategy() || m.has_tuning()) return;
  if (m.chunked() && run.spec().overlap().chunks_size() > 1) return ChartChunks(run, m, charts);
  const v1::OverlapSpec& spec = run.spec().overlap();
  const std::string prefix = GpuPrefix(run, m);
  const bool most_jobs = spec.job_counts().empty() || m.jobs() == *spec.job_counts().rbegin();
  if (m.has_streams() && spec.stream_counts_size() > 1 && most_jobs) {
    charts.Add(
        {fmt::format("{}Time by streams: {}, {}", prefix, JobOf(m), Counted(m.jobs(), "job")),
         "streams", Quantity::kCount, Quantity::kSeconds},
        StrategyOf(m), m.streams(), m);
  }
  // Of several stream counts, the most.
  const bool fewer_streams = m.has_streams() && !spec.stream_counts().empty() &&
                             m.streams() < std::min(m.jobs(), *spec.stream_counts().rbegin());
  if (fewer_streams || m.chunked()) return;
  charts.Add({fmt::format("{}Throughput by jobs: {}", prefix, JobOf(m)), "jobs", Quantity::kCount,
              Quantity::kRate},
             StrategyOf(m), m.jobs(), m);
}

}  // namespace

extern const View kOverlapView = {.name = v1::EXPERIMENT_OVERLAP,
                                  .tabulate = TabulateOverlap,
                                  .chart = ChartOverlap,
                                  .minor_findings = kMinorOverlapFindings};

}  // namespace gpuferry::output
