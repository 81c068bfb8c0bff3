#include "common/model/checks.h"

#include "common/model/cases.h"
#include "common/model/names.h"

namespace gpuferry {
namespace {

void AddFigures(const v1::Run& run, uint32_t gpu, v1::CheckRecord& record) {
  for (const v1::Measurement& m : run.measurements()) {
    if (m.gpu() != gpu || !IsMeasured(m)) continue;
    const bool sending = m.direction() == v1::DIRECTION_H2D;
    if (IsHeadline(m) && sending) record.set_h2d_bytes_per_second(m.bytes_per_second());
    if (IsHeadline(m) && !sending) record.set_d2h_bytes_per_second(m.bytes_per_second());
    if (m.bytes() == kCheckLatencyBytes && sending) record.set_latency_seconds(m.median_seconds());
    if (m.strategy() == v1::STRATEGY_LANES)
      record.set_overlap_efficiency(m.ideal_seconds() / m.median_seconds());
  }
}

}  // namespace

bool IsHeadline(const v1::Measurement& m) {
  return m.experiment() == v1::EXPERIMENT_CHECK && m.memory() == v1::MEMORY_PINNED &&
         m.bytes() == kCheckBytes && !m.duplex();
}

std::vector<v1::CheckRecord> CheckRecordsOf(const v1::Run& run) {
  std::vector<v1::CheckRecord> records;
  for (const v1::Finding& finding : run.findings()) {
    if (!finding.has_verdict()) continue;
    v1::CheckRecord& record = records.emplace_back();
    record.set_run_id(run.id());
    *record.mutable_time() = run.end_time();
    record.set_simulated(run.simulated());
    record.set_baseline(run.baseline());
    v1::Environment& environment = *record.mutable_environment() = run.environment();
    environment.clear_devices();
    for (const v1::Device& device : run.environment().devices()) {
      if (device.index() == finding.gpu()) *environment.add_devices() = device;
    }
    record.set_verdict(finding.verdict());
    if (finding.has_likely_cause()) {
      record.set_likely_cause(finding.likely_cause());
      record.set_cause(NameOf(finding.likely_cause()));
    }
    AddFigures(run, finding.gpu(), record);
    if (environment.devices().empty()) records.pop_back();
  }
  return records;
}

std::optional<double> RawBytesPerSecond(const v1::Link& link) {
  if (link.generation() == 0 || link.generation() > 7 || link.width() == 0) return std::nullopt;
  // 2.5 and 5 GT/s with 8b/10b coding; from 8 GT/s on, 128b/130b and a doubling each generation.
  const double lane = link.generation() < 3 ? 0.25e9 * link.generation()
                                            : 1e9 * 128 / 130 * (1U << (link.generation() - 3));
  return lane * link.width();
}

}  // namespace gpuferry
