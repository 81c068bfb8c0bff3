
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/output/experiments/layout.h"

namespace gpuferry::output {

void TabulatePhase(const std::string& title, const v1::Measurement& m, Tables& tables) {
  Pivot& table = tables.Of(m.gpu(), title, {"phase"}, Role::kDetail);
  const Pivot::Label row = {NameOf(m.phase()) + (m.duplex() ? " in duplex" : "")};
  table.Put(row, {"time"}, TimeCell(m));
  table.Put(row, {"uncertainty"}, Uncertainty(m));
  table.Put(row, {"GB/s"}, m.phase() == v1::PHASE_COMPUTE ? "" : RateCell(m));
}

void TabulateStrategy(const std::string& title, const v1::Measurement& m, bool show_chunks,
                      Tables& tables, Role role) {
  Pivot& table = tables.Of(m.gpu(), title, {"strategy"}, role);
  const Pivot::Label row = {StrategyOf(m), CaseKey(m)};
  table.Put(row, {"chunks"}, show_chunks ? std::to_string(m.jobs()) : "");
  const bool stream_each = m.chunked() && !UsesRing(m) && m.streams() == m.jobs();
  table.Put(row, {"streams or buffers"},
            m.has_streams() && !stream_each ? std::to_string(m.streams()) : "");
  table.Put(row, {"time"}, TimeCell(m));
  table.Put(row, {"uncertainty"}, Uncertainty(m));
  const v1::Measurement* pinned = tables.SerialPinned(m);
  table.Put(row, {"speed vs serial pinned"},
            pinned != nullptr && IsMeasured(m) ? SpeedupCell(m, *pinned) : "");
  table.Put(row, {"predicted time"},
            m.has_predicted_seconds() ? SecondsCell(m.predicted_seconds()) : "");
  table.Put(row, {"ideal pipeline time"},
            m.has_ideal_seconds() ? SecondsCell(m.ideal_seconds()) : "");
}

std::string WayOf(const v1::Measurement& m) {
  if (m.direction() == v1::DIRECTION_D2D) return "within GPU";
  return m.direction() == v1::DIRECTION_H2D ? "to GPU" : "from GPU";
}

void TabulateNode(const v1::Measurement& m, Tables& tables) {
  tables.At("GB/s between the GPU and each NUMA node", {"GPU", Align::kRight})
      .Put({std::to_string(m.gpu())},
           {fmt::format("{} node {}", m.direction() == v1::DIRECTION_H2D ? "from" : "to",
                        m.numa_node())},
           RateCell(m));
}

}  // namespace gpuferry::output
