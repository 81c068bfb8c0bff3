#include "lib/model/upgrade.h"

#include "lib/model/checks.h"
#include "lib/model/names.h"

namespace gpuferry {
namespace {

template <typename Enum>
absl::StatusOr<Enum> FromSubject(const v1::Finding& finding, const std::string& key) {
  const auto found = finding.subject().find(key);
  return ParseName<Enum>(found == finding.subject().end() ? "" : found->second);
}

}  // namespace

void Upgrade(v1::Finding& finding) {
  if (finding.has_verdict() || finding.has_skip_reason()) return;
  if (finding.code() == "gpu_busy") finding.set_skip_reason(v1::ERROR_REASON_GPU_BUSY);
  if (finding.code() == "gpu_lost") finding.set_skip_reason(v1::ERROR_REASON_GPU_LOST);
  if (finding.code() != "verdict") return;
  if (const auto verdict = FromSubject<v1::Verdict>(finding, "verdict"); verdict.ok())
    finding.set_verdict(*verdict);
  if (const auto cause = FromSubject<v1::Cause>(finding, "cause"); cause.ok())
    finding.set_likely_cause(*cause);
  if (finding.likely_cause() == v1::CAUSE_OTHER_PROCESS) finding.set_beside_other_work(true);
}

void Upgrade(v1::CheckRecord& record) {
  if (record.has_likely_cause() || !record.has_cause()) return;
  if (const auto cause = ParseName<v1::Cause>(record.cause()); cause.ok())
    record.set_likely_cause(*cause);
  if (record.likely_cause() == v1::CAUSE_OTHER_PROCESS) record.set_beside_other_work(true);
}

void Upgrade(v1::Run& run) {
  for (v1::Finding& finding : *run.mutable_findings()) {
    Upgrade(finding);
    IncludeVerdict(finding, run);
  }
}

}  // namespace gpuferry
