#include "lib/model/upgrade.h"

#include "gpuferry/stored/v1/format1.pb.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/shapes.h"

namespace gpuferry {
namespace {

template <typename FindingOrRecord>
void SetCauseByName(const std::string& name, FindingOrRecord& message) {
  if (const auto cause = ParseName<v1::Cause>(name); cause.ok()) message.set_likely_cause(*cause);
  if (message.likely_cause() == v1::CAUSE_OTHER_PROCESS) message.set_beside_other_work(true);
}

// 0.1.0 gave a verdict and its cause only as text, and a skipped GPU only as a code.
void UpgradeFinding(v1::Finding& finding) {
  if (finding.has_verdict() || finding.has_skip_reason()) return;
  if (finding.code() == "gpu_busy") finding.set_skip_reason(v1::ERROR_REASON_GPU_BUSY);
  if (finding.code() == "gpu_lost") finding.set_skip_reason(v1::ERROR_REASON_GPU_LOST);
  if (finding.code() != "verdict") return;
  if (const auto verdict = ParseName<v1::Verdict>(SubjectOf(finding, "verdict")); verdict.ok())
    finding.set_verdict(*verdict);
  SetCauseByName(SubjectOf(finding, "cause"), finding);
}

}  // namespace

// 0.1.0 had only square problems.
void Upgrade(v1::Measurement& measurement) {
  if (measurement.has_shape() || (measurement.workload() != v1::WORKLOAD_MATMUL &&
                                  measurement.workload() != v1::WORKLOAD_HEAT))
    return;
  measurement.set_shape(
      FormatShape(Shape::SquareOf(measurement.elements() / std::max(measurement.jobs(), 1U))));
}

void Upgrade(v1::CheckRecord& record) {
  if (record.has_likely_cause()) return;
  stored::v1::Format1Check old;
  if (old.ParseFromString(record.SerializeAsString()) && old.has_cause())
    SetCauseByName(old.cause(), record);
}

void Upgrade(v1::Event& event) {
  if (event.has_measurement()) Upgrade(*event.mutable_measurement());
  if (event.has_finding()) UpgradeFinding(*event.mutable_finding());
}

void Upgrade(v1::Run& run) {
  for (v1::Measurement& measurement : *run.mutable_measurements()) Upgrade(measurement);
  for (v1::Finding& finding : *run.mutable_findings()) {
    UpgradeFinding(finding);
    IncludeVerdict(finding, run);
  }
}

}  // namespace gpuferry
