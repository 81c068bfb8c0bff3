#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

void TabulateCheck(const v1::Run& /*run*/, const v1::Measurement& m, Tables& tables) {
  if (m.has_numa_node()) return TabulateNode(m, tables);
  Pivot& table = tables.At("Bandwidth in GB/s, latency, and a pipeline's speed against the ideal",
                           {"GPU", Align::kRight});
  const Pivot::Label gpu = {std::to_string(m.gpu())};
  const Pivot::Label latency = {FormatBytes(kCheckLatencyBytes) + " latency"};
  const Pivot::Label pipeline = {"pipeline vs ideal"};
  for (const char* kind : {"pinned", "duplex", "pageable"}) {
    for (const char* way : {"to", "from"}) table.Reserve({fmt::format("{} {} GPU", kind, way)});
  }
  table.Reserve(latency);
  if (m.strategy() == v1::STRATEGY_LANES) {
    const double share = m.ideal_seconds() / m.median_seconds();
    table.Put(gpu, pipeline,
              FigureCell(m, {fmt::format("{:.0f}%", 100 * share), Magnitude{share}}));
  }
  if (m.bytes() == kCheckLatencyBytes && m.direction() == v1::DIRECTION_H2D)
    table.Put(gpu, latency, TimeCell(m));
  if (!m.has_direction() || m.bytes() == kCheckLatencyBytes) return;
  table.Put(gpu, {fmt::format("{} {}", m.duplex() ? "duplex" : NameOf(m.memory()), WayOf(m))},
            RateCell(m));
}

}  // namespace

extern const View kCheckView = {.name = v1::EXPERIMENT_CHECK, .tabulate = TabulateCheck};

}  // namespace gpuferry::output
