#include "lib/model/checks.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "lib/model/cases.h"
#include "lib/model/findings.h"

namespace gpuferry {
namespace {

void AddFigures(const v1::Run& run, uint32_t gpu, v1::CheckRecord& record) {
  for (const v1::Measurement& m : run.measurements()) {
    if (m.gpu() != gpu || !IsMeasured(m)) continue;
    const bool sending = m.direction() == v1::DIRECTION_H2D;
    if (IsHeadline(m) && sending) record.set_h2d_bytes_per_second(m.bytes_per_second());
    if (IsHeadline(m) && !sending) record.set_d2h_bytes_per_second(m.bytes_per_second());
    if (m.memory() == v1::MEMORY_PAGEABLE && m.bytes() == kCheckPageableBytes) {
      sending ? record.set_pageable_h2d_bytes_per_second(m.bytes_per_second())
              : record.set_pageable_d2h_bytes_per_second(m.bytes_per_second());
    }
    if (m.duplex() && m.bytes() == kCheckBytes)
      record.set_duplex_bytes_per_second(record.duplex_bytes_per_second() + m.bytes_per_second());
    if (m.bytes() == kCheckLatencyBytes && sending) record.set_latency_seconds(m.median_seconds());
    if (m.strategy() == v1::STRATEGY_LANES)
      record.set_overlap_efficiency(m.ideal_seconds() / m.median_seconds());
  }
}

std::vector<v1::Finding> VerdictsOf(const v1::Run& run) {
  std::vector<v1::Finding> verdicts;
  std::ranges::copy_if(run.findings(), std::back_inserter(verdicts), &v1::Finding::has_verdict);
  // Wrong data fails the GPU, even if the run ended before it gave that verdict.
  for (const v1::Measurement& m : run.measurements()) {
    if (!run.spec().has_check() || m.status() != v1::MEASUREMENT_STATUS_FAILED ||
        std::ranges::count(verdicts, m.gpu(), &v1::Finding::gpu) > 0)
      continue;
    v1::Finding& finding = verdicts.emplace_back();
    finding.set_gpu(m.gpu());
    finding.set_verdict(v1::VERDICT_FAIL);
    finding.set_likely_cause(v1::CAUSE_WRONG_DATA);
    finding.set_skip_reason(v1::ERROR_REASON_WRONG_DATA);
  }
  return verdicts;
}

}  // namespace

bool IsHeadline(const v1::Measurement& m) {
  return m.experiment() == v1::EXPERIMENT_CHECK && m.memory() == v1::MEMORY_PINNED &&
         m.bytes() == kCheckBytes && !m.duplex();
}

std::vector<v1::CheckRecord> CheckRecordsOf(const v1::Run& run) {
  std::vector<v1::CheckRecord> records;
  for (const v1::Finding& finding : VerdictsOf(run)) {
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
    if (finding.has_bad_since_time()) *record.mutable_bad_since_time() = finding.bad_since_time();
    SetVerdict(finding.verdict(), finding.likely_cause(), record);
    if (finding.beside_other_work()) record.set_beside_other_work(true);
    if (finding.has_suspect_setting()) record.set_suspect_setting(finding.suspect_setting());
    if (finding.has_usual()) *record.mutable_usual() = finding.usual();
    if (const auto& values = finding.values(); values.contains(kSiblingH2dKey)) {
      record.set_sibling_h2d_bytes_per_second(values.at(kSiblingH2dKey));
      if (values.contains(kSiblingD2hKey))
        record.set_sibling_d2h_bytes_per_second(values.at(kSiblingD2hKey));
    }
    if (!finding.has_skip_reason()) AddFigures(run, finding.gpu(), record);
    if (environment.devices().empty()) records.pop_back();
  }
  return records;
}

bool HasFigures(const v1::CheckRecord& record) {
  return record.h2d_bytes_per_second() > 0 && record.d2h_bytes_per_second() > 0 &&
         !record.environment().devices().empty();
}

bool IsEvidence(const v1::CheckRecord& record) {
  return HasFigures(record) && !record.beside_other_work();
}

bool IsStandard(const v1::Run& run, const v1::CheckRecord& record) {
  return (run.spec().check().standard() || !HasFigures(record)) &&
         record.likely_cause() != v1::CAUSE_OTHER_PROCESS;
}

std::optional<v1::Finding> JudgeByFloors(uint32_t gpu, double h2d, double d2h,
                                         const v1::CheckSpec& floors, double excused_share) {
  std::vector<std::string> shortfalls;
  bool fails = false;
  for (const auto& [rate, floor, way] :
       {std::tuple(h2d, floors.min_h2d_bytes_per_second(), "to the GPU"),
        std::tuple(d2h, floors.min_d2h_bytes_per_second(), "back")}) {
    if (rate >= floor) continue;
    shortfalls.push_back(
        fmt::format("{} {} is under your floor of {}", FormatRate(rate), way, FormatRate(floor)));
    fails = fails || rate < excused_share * floor;
  }
  if (shortfalls.empty()) return std::nullopt;
  Findings findings(gpu);
  FindingBuilder finding =
      findings.Warn(kUnderFloorCode, "GPU {}: {}{}.", gpu, absl::StrJoin(shortfalls, ", and "),
                    fails ? "" : ", but other work may be the cause");
  finding.Value("h2d_bytes_per_second", h2d).Value("d2h_bytes_per_second", d2h);
  if (fails) finding->set_severity(v1::SEVERITY_FAILURE);
  return *finding;
}

bool IsUnmetDemand(const v1::Finding& finding) {
  return finding.severity() == v1::SEVERITY_FAILURE && !finding.has_verdict() &&
         (finding.code() == kUnderFloorCode || finding.code() == kGpuMissingCode);
}

void SetVerdict(v1::Verdict verdict, v1::Cause cause, v1::CheckRecord& record) {
  record.set_verdict(verdict);
  if (verdict == v1::VERDICT_PASS) record.clear_bad_since_time();
  record.clear_likely_cause();
  if (cause != v1::CAUSE_UNSPECIFIED) record.set_likely_cause(cause);
}

void SetVerdict(v1::Verdict verdict, v1::Cause cause, v1::Finding& finding) {
  finding.set_verdict(verdict);
  finding.set_severity(verdict == v1::VERDICT_PASS   ? v1::SEVERITY_INFO
                       : verdict == v1::VERDICT_WARN ? v1::SEVERITY_WARNING
                                                     : v1::SEVERITY_FAILURE);
  finding.clear_likely_cause();
  if (cause != v1::CAUSE_UNSPECIFIED) finding.set_likely_cause(cause);
}

const v1::Finding* VerdictOn(const v1::Run& run, uint32_t gpu) {
  if (!run.has_verdict()) return nullptr;
  const auto found = std::ranges::find_if(run.findings(), [&](const v1::Finding& finding) {
    return finding.has_verdict() && finding.gpu() == gpu;
  });
  return found == run.findings().end() ? nullptr : &*found;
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

std::string MachineOf(const v1::Environment& environment) {
  std::set<std::string> uuids;
  for (const v1::Device* gpu : AllDevices(environment)) uuids.insert(gpu->uuid());
  uuids.erase("");
  return uuids.empty() ? "" : absl::StrJoin(uuids, " ") + " " + environment.simulated_machine();
}

bool IsLost(const v1::Device& device) {
  return device.problem_detail().reason() == v1::ERROR_REASON_GPU_LOST;
}

bool IsHidden(const v1::Device& device) {
  return device.problem_detail().reason() == v1::ERROR_REASON_GPU_HIDDEN;
}

bool IsExcluded(const v1::Device& device) {
  return IsHidden(device) || device.problem_detail().reason() == v1::ERROR_REASON_UNSUPPORTED;
}

}  // namespace gpuferry
