#include <algorithm>

#include "lib/analysis/compare/compare.h"
#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"

namespace gpuferry::compare {
namespace {

bool IsMissing(const v1::Finding& finding) {
  return finding.skip_reason() == v1::ERROR_REASON_GPU_LOST;
}

// Where a missing GPU was, or else its number.
std::string SlotOf(const v1::Finding& finding) {
  const auto address = finding.subject().find("pci_bus_id");
  return address == finding.subject().end() ? std::to_string(finding.gpu()) : address->second;
}

void AddDoubts(const v1::Run& run, const std::string& which, v1::Comparison& comparison) {
  if (run.state() != v1::RUN_STATE_SUCCEEDED) {
    comparison.add_doubts(
        fmt::format("the {} run did not succeed ({})", which,
                    run.has_error() ? run.error().message() : NameOf(run.state())));
    return;
  }
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == "import_failed" || finding.code() == "import_incomplete")
      comparison.add_doubts(
          fmt::format("the {} run was imported from a {} that {}", which, run.imported_from(),
                      finding.code() == "import_failed" ? "failed" : "did not finish"));
    if (finding.has_skip_reason() && !finding.has_verdict() &&
        std::ranges::count(run.environment().devices(), finding.gpu(), &v1::Device::index) > 0)
      comparison.add_doubts(fmt::format("the {} run left out GPU {}", which, finding.gpu()));
  }
}

// A run that had no history to judge by does not know that a GPU has gone, but two runs show it.
void AddVanished(const v1::Environment& before, const v1::Environment& after,
                 v1::Comparison& comparison) {
  const std::vector<const v1::Device*> now = AllDevices(after);
  const auto is_there = [&](const v1::Device& gpu) {
    return std::ranges::count(now, gpu.uuid(), &v1::Device::uuid) > 0;
  };
  const uint32_t had = before.has_gpu_count() ? before.gpu_count() : before.devices_size();
  if (!after.has_gpu_count() || after.gpu_count() >= had ||
      std::ranges::none_of(before.devices(), is_there))
    return;
  v1::Finding& finding = *comparison.add_new_failure_findings();
  finding.set_code("fewer_gpus");
  finding.set_severity(v1::SEVERITY_FAILURE);
  finding.set_message(
      fmt::format("The host had {}, and now has {}.", Counted(had, "GPU"), after.gpu_count()));
}

}  // namespace

bool WasDisturbed(const v1::Run& run, const v1::Measurement& measurement) {
  const v1::Finding* verdict = VerdictOn(run, measurement.gpu());
  return measurement.disturbed() || (verdict != nullptr && verdict->beside_other_work());
}

void CompareEvidence(const v1::Run& before, const v1::Run& after,
                     const std::map<uint32_t, uint32_t>& counterparts, v1::Comparison& comparison) {
  AddDoubts(before, "earlier", comparison);
  AddDoubts(after, "later", comparison);
  bool newly_missing = false;
  for (const v1::Finding& finding : after.findings()) {
    if (finding.verdict() <= v1::VERDICT_PASS && !IsMissing(finding)) continue;
    const auto counterpart = counterparts.find(finding.gpu());
    const v1::Finding* was =
        counterpart == counterparts.end() ? nullptr : VerdictOn(before, counterpart->second);
    // A floor is the user's own test, which the earlier run may not have been given.
    const bool same_test = before.spec().check().standard() == after.spec().check().standard();
    const auto same_loss = [&](const v1::Finding& earlier) {
      return IsMissing(earlier) && SlotOf(earlier) == SlotOf(finding);
    };
    if (finding.verdict() == v1::VERDICT_WARN && !IsMissing(finding)) {
      if (was != nullptr && was->verdict() == v1::VERDICT_PASS)
        *comparison.add_new_warning_findings() = finding;
    } else if (IsMissing(finding) ? std::ranges::any_of(before.findings(), same_loss)
                                  : was != nullptr && was->verdict() == v1::VERDICT_FAIL) {
      *comparison.add_lasting_failure_findings() = finding;
    } else if (finding.has_skip_reason() || (was != nullptr && same_test)) {
      *comparison.add_new_failure_findings() = finding;
      newly_missing = newly_missing || IsMissing(finding);
    }
  }
  if (!newly_missing) AddVanished(before.environment(), after.environment(), comparison);
}

}  // namespace gpuferry::compare
