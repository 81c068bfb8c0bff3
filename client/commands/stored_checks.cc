#include "client/commands/stored_checks.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <map>

#include "lib/model/checks.h"
#include "lib/model/times.h"
#include "lib/model/upgrade.h"

namespace gpuferry {
namespace {

using GpuTest = std::function<bool(uint32_t gpu)>;

// Adds the devices, measurements and findings of the GPUs that pass the test.
void CopyGpus(const v1::Run& from, const GpuTest& test, v1::Run& to) {
  for (const v1::Device& device : from.environment().devices()) {
    if (test(device.index())) *to.mutable_environment()->add_devices() = device;
  }
  for (const v1::Measurement& m : from.measurements()) {
    if (test(m.gpu())) *to.add_measurements() = m;
  }
  for (const v1::Finding& finding : from.findings()) {
    if (finding.has_gpu() && test(finding.gpu())) *to.add_findings() = finding;
  }
  to.set_measurement_count(to.measurements_size());
  Upgrade(to);
}

// It keeps the findings on the whole host, but not the answer, which sums up the GPUs.
v1::Run WithoutGpus(const v1::Run& whole) {
  v1::Run run = whole;
  run.mutable_environment()->clear_devices();
  run.clear_measurements();
  run.clear_findings();
  for (const v1::Finding& finding : whole.findings()) {
    if (!finding.has_gpu() && finding.code() != "answer") *run.add_findings() = finding;
  }
  run.clear_verdict();
  return run;
}

// The record has the verdict that the history keeps, and this request may have floors of its own.
void Judge(const v1::CheckRecord& check, const v1::CheckSpec& floors, v1::Finding& finding) {
  const bool under_floor = check.verdict() != v1::VERDICT_FAIL && IsEvidence(check) &&
                           (check.h2d_bytes_per_second() < floors.min_h2d_bytes_per_second() ||
                            check.d2h_bytes_per_second() < floors.min_d2h_bytes_per_second());
  const v1::Verdict verdict = under_floor ? v1::VERDICT_FAIL : check.verdict();
  if (verdict == finding.verdict()) return;
  finding.set_message(fmt::format("GPU {} moved {} to the GPU and {} back in its stored check{}.",
                                  finding.gpu(), FormatRate(check.h2d_bytes_per_second()),
                                  FormatRate(check.d2h_bytes_per_second()),
                                  under_floor ? ", which is under your floor" : ""));
  finding.clear_advice();
  SetVerdict(verdict,
             under_floor && !check.has_likely_cause() ? v1::CAUSE_UNKNOWN : check.likely_cause(),
             finding);
}

// One GPU's part of a stored run, under the number that it has now.
void AddStored(const v1::Run& source, const v1::CheckRecord& check, uint32_t number,
               const v1::CheckSpec& floors, v1::Run& to) {
  const v1::Device& gpu = check.environment().devices(0);
  (*to.mutable_environment()->add_devices() = gpu).set_index(number);
  for (const v1::Measurement& m : source.measurements()) {
    if (m.gpu() == gpu.index()) (*to.add_measurements() = m).set_gpu(number);
  }
  v1::Finding verdict =
      VerdictOn(source, gpu.index()) != nullptr ? *VerdictOn(source, gpu.index()) : v1::Finding();
  verdict.set_gpu(number);
  Judge(check, floors, verdict);
  // A run of release 1 that found wrong data has no finding, only that error.
  if (verdict.code().empty()) {
    verdict.set_code("verdict");
    verdict.set_message(source.error().message());
  }
  // The merged run has another check's times, so the finding has to hold its own.
  if (verdict.verdict() == v1::VERDICT_PASS) {
    verdict.clear_bad_since_time();
  } else if (check.has_bad_since_time() || !verdict.has_bad_since_time()) {
    *verdict.mutable_bad_since_time() =
        check.has_bad_since_time() ? check.bad_since_time() : check.time();
  }
  *to.add_findings() = verdict;
  for (const v1::Finding& finding : source.findings()) {
    if (finding.has_gpu() && finding.gpu() == gpu.index() && !finding.has_verdict())
      (*to.add_findings() = finding).set_gpu(number);
  }
}

// For each GPU that `fresh` has no verdict on, its latest stored check. A schedule checks GPUs as
// they become idle, so these may be in several runs; the result has the id and times of the oldest.
absl::StatusOr<std::optional<v1::Run>> FetchStored(connect::Connection& daemon,
                                                   const v1::Run& fresh, double max_age_seconds) {
  // Their present numbers, by UUID.
  std::map<std::string, uint32_t> wanted;
  for (const v1::Device& device : daemon.devices().environment().devices()) {
    const v1::Finding* verdict = VerdictOn(fresh, device.index());
    if (std::ranges::count(fresh.spec().gpus(), std::to_string(device.index())) > 0 &&
        (verdict == nullptr || verdict->likely_cause() == v1::CAUSE_OTHER_PROCESS))
      wanted[device.uuid()] = device.index();
  }
  if (wanted.empty()) return std::nullopt;
  v1::ListChecksRequest request;
  request.set_page_size(1000);
  ASSIGN_OR_RETURN(const v1::ListChecksResponse history, daemon.List(request));
  const double now = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  v1::Run source;
  v1::Run parts;
  for (const v1::CheckRecord& check : history.checks()) {
    const auto gpu = wanted.extract(check.environment().devices(0).uuid());
    // Only the latest counts, even if a wrong clock makes an earlier one look more recent.
    if (gpu.empty() || AgeOf(check.time(), now).value_or(INFINITY) >= max_age_seconds) continue;
    if (source.id() != check.run_id()) {
      ASSIGN_OR_RETURN(source, daemon.Get(check.run_id()));
    }
    AddStored(source, check, gpu.mapped(), fresh.spec().check(), parts);
  }
  if (source.id().empty()) return std::nullopt;
  v1::Run stored = WithoutGpus(source);
  // What was said of the host then may no longer hold.
  stored.clear_findings();
  CopyGpus(
      parts, [](uint32_t) { return true; }, stored);
  *stored.mutable_environment()->mutable_other_devices() = fresh.environment().other_devices();
  stored.set_target(fresh.target());
  // The findings say what became of these GPUs. The source's error may have been another's.
  stored.set_state(v1::RUN_STATE_SUCCEEDED);
  stored.clear_error();
  return stored;
}

}  // namespace

absl::StatusOr<HostAnswer> WithStoredChecks(connect::Connection& daemon, const v1::Run& fresh,
                                            double max_age_seconds) {
  ASSIGN_OR_RETURN(const std::optional<v1::Run> found, FetchStored(daemon, fresh, max_age_seconds));
  if (!found) return HostAnswer{fresh, {fleet::HostResult::Of(fresh)}};
  const v1::Run& stored = *found;
  const GpuTest not_stored = [&](uint32_t gpu) { return VerdictOn(stored, gpu) == nullptr; };
  fleet::HostResult from_history = fleet::HostResult::Of(stored);
  from_history.status = v1::HOST_STATUS_STORED;
  v1::Run rest = WithoutGpus(fresh);
  CopyGpus(fresh, not_stored, rest);
  if (rest.measurements().empty()) {
    // The findings on the host, and on other busy or missing GPUs, are all that is left.
    from_history.run.mutable_findings()->MergeFrom(rest.findings());
    Upgrade(from_history.run);
    return HostAnswer{from_history.run, {from_history}};
  }
  // A saved run has one age, so an old pass stays out of it. Bad news does not.
  const GpuTest stored_bad = [&](uint32_t gpu) {
    return !not_stored(gpu) && VerdictOn(stored, gpu)->verdict() != v1::VERDICT_PASS;
  };
  v1::Run to_save = WithoutGpus(fresh);
  CopyGpus(fresh, std::not_fn(stored_bad), to_save);
  CopyGpus(stored, stored_bad, to_save);
  return HostAnswer{to_save, {from_history, fleet::HostResult::Of(std::move(rest))}};
}

}  // namespace gpuferry
