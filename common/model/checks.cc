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
    environment.clear_other_devices();
    for (const v1::Device* device : AllDevices(run.environment())) {
      if (device->index() == finding.gpu()) *environment.add_devices() = *device;
    }
    record.set_verdict(finding.verdict());
    if (finding.has_likely_cause()) {
      record.set_likely_cause(finding.likely_cause());
      record.set_cause(NameOf(finding.likely_cause()));
    }
    if (finding.has_usual()) *record.mutable_usual() = finding.usual();
    if (!finding.has_skip_reason()) AddFigures(run, finding.gpu(), record);
    if (environment.devices().empty()) records.pop_back();
  }
  return records;
}

bool HasFigures(const v1::CheckRecord& record) {
  return record.h2d_bytes_per_second() > 0 && record.d2h_bytes_per_second() > 0 &&
         !record.environment().devices().empty();
}

bool IsOtherWork(v1::Cause cause) {
  return cause == v1::CAUSE_OTHER_PROCESS || cause == v1::CAUSE_HOST_MEMORY_BUSY ||
         cause == v1::CAUSE_SHARED_LINK_BUSY;
}

bool IsEvidence(const v1::CheckRecord& record) {
  return HasFigures(record) && !IsOtherWork(record.likely_cause());
}

void IncludeVerdict(const v1::Finding& finding, v1::Run& run) {
  if (finding.verdict() > run.verdict()) run.set_verdict(finding.verdict());
}

std::vector<const v1::Device*> AllDevices(const v1::Environment& environment) {
  std::vector<const v1::Device*> all;
  for (const auto* list : {&environment.devices(), &environment.other_devices()}) {
    for (const v1::Device& device : *list) all.push_back(&device);
  }
  return all;
}

bool IsLost(const v1::Device& device) {
  return device.problem_detail().reason() == v1::ERROR_REASON_GPU_LOST;
}

}  // namespace gpuferry
