#include <absl/time/clock.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "server/daemon/runs/node_health.h"

namespace gpuferry {
namespace {

// By each GPU's present number.
using ChecksByGpu = std::map<uint32_t, v1::CheckRecord>;

absl::StatusOr<v1::Run> ReadRun(const std::string& id, Store& store) {
  v1::Run run;
  ASSIGN_OR_RETURN(const v1::Run summary, store.Summary(id));
  run.set_baseline(summary.baseline());
  for (EventPage page{.more = true}; page.more;) {
    ASSIGN_OR_RETURN(page, store.Events(id, run.last_sequence(), UINT32_MAX));
    for (const v1::Event& event : page.events) ApplyEvent(event, run);
  }
  return run;
}

// It keeps the findings on the whole host, but not the answer, which sums up the GPUs.
v1::Run WithoutGpus(const v1::Run& whole) {
  v1::Run run = whole;
  run.mutable_environment()->clear_devices();
  run.clear_measurements();
  run.clear_measurement_count();
  run.clear_findings();
  run.clear_verdict();
  run.clear_unfit_gpus();
  for (const v1::Finding& finding : whole.findings()) {
    if (!finding.has_gpu() && finding.code() != kAnswerCode) *run.add_findings() = finding;
  }
  return run;
}

// Adds the device, measurements and findings of each GPU that `wanted` is true of.
void CopyGpus(const v1::Run& from, const std::function<bool(uint32_t gpu)>& wanted, v1::Run& to) {
  for (const v1::Device& device : from.environment().devices()) {
    if (wanted(device.index())) *to.mutable_environment()->add_devices() = device;
  }
  for (const v1::Measurement& m : from.measurements()) {
    if (wanted(m.gpu())) *to.add_measurements() = m;
  }
  for (const v1::Finding& finding : from.findings()) {
    if (finding.has_gpu() && wanted(finding.gpu()))
      IncludeVerdict(*to.add_findings() = finding, to);
  }
  for (const v1::GpuHealth& gpu : from.unfit_gpus()) {
    if (wanted(gpu.index())) *to.add_unfit_gpus() = gpu;
  }
  to.set_measurement_count(to.measurements_size());
}

// A run that 0.1.0 or 0.2.0 stored may lack the finding, or have one by a user's floors.
v1::Finding StoredVerdict(const v1::Run& source, const v1::CheckRecord& check, uint32_t number) {
  const v1::Finding* stated = VerdictOn(source, check.environment().devices(0).index());
  v1::Finding finding;
  if (stated != nullptr && stated->verdict() == check.verdict()) {
    finding = *stated;
  } else {
    finding.set_code("verdict");
    finding.set_message(source.error().message());
    SetVerdict(check.verdict(), check.likely_cause(), finding);
  }
  finding.set_gpu(number);
  // The joined run may have another check's times, so the finding has to hold its own.
  if (check.verdict() != v1::VERDICT_PASS && !finding.has_bad_since_time())
    *finding.mutable_bad_since_time() = check.time();
  return finding;
}

// A schedule checks each GPU as it becomes idle, so the checks may come from several runs.
absl::StatusOr<v1::Run> JoinChecks(const ChecksByGpu& checks, const v1::Run& fresh, Store& store) {
  const auto oldest = std::ranges::min_element(checks, {}, [](const auto& entry) {
    return std::pair(entry.second.time().seconds(), entry.second.time().nanos());
  });
  ASSIGN_OR_RETURN(v1::Run source, ReadRun(oldest->second.run_id(), store));
  v1::Run joined = WithoutGpus(source);
  // What was said of the host then may no longer hold, and the error may have been another GPU's.
  joined.clear_findings();
  joined.clear_error();
  joined.set_state(v1::RUN_STATE_SUCCEEDED);
  *joined.mutable_environment()->mutable_other_devices() = fresh.environment().other_devices();
  for (const auto& [number, check] : checks) {
    if (source.id() != check.run_id()) {
      ASSIGN_OR_RETURN(source, ReadRun(check.run_id(), store));
    }
    const v1::Device& gpu = check.environment().devices(0);
    (*joined.mutable_environment()->add_devices() = gpu).set_index(number);
    for (const v1::Measurement& m : source.measurements()) {
      if (m.gpu() == gpu.index()) (*joined.add_measurements() = m).set_gpu(number);
    }
    const v1::Finding verdict = StoredVerdict(source, check, number);
    IncludeVerdict(*joined.add_findings() = verdict, joined);
    for (const v1::Finding& finding : source.findings()) {
      if (finding.has_gpu() && finding.gpu() == gpu.index() && !finding.has_verdict() &&
          finding.code() != kUnderFloorCode)
        (*joined.add_findings() = finding).set_gpu(number);
    }
    const std::optional<v1::Finding> under = JudgeByFloors(
        number, check.h2d_bytes_per_second(), check.d2h_bytes_per_second(), fresh.spec().check());
    if (under && IsEvidence(check)) *joined.add_findings() = *under;
    for (const v1::GpuHealth& unfit : fresh.unfit_gpus()) {
      if (unfit.index() == number) *joined.add_unfit_gpus() = unfit;
    }
  }
  joined.set_measurement_count(joined.measurements_size());
  return joined;
}

absl::StatusOr<ChecksByGpu> RecentChecksOfBusyGpus(const v1::GetStoredChecksRequest& request,
                                                   const v1::Run& fresh,
                                                   const v1::Environment& host, Store& store) {
  const auto now = static_cast<double>(request.has_now_time() ? request.now_time().seconds()
                                                              : absl::ToUnixSeconds(absl::Now()));
  const std::shared_ptr<const health::Records> records = store.Health(fresh.simulated());
  ChecksByGpu checks;
  for (const v1::Device& gpu : host.devices()) {
    const v1::Finding* verdict = VerdictOn(fresh, gpu.index());
    if (std::ranges::count(fresh.spec().gpus(), std::to_string(gpu.index())) == 0 ||
        (verdict != nullptr && verdict->likely_cause() != v1::CAUSE_OTHER_PROCESS))
      continue;
    const health::GpuRecord* record = health::Find(*records, gpu);
    if (record == nullptr || !record->has_last_check()) continue;
    // Only the latest counts, even if its run has been removed and an earlier one has not.
    const v1::CheckRecord& latest = record->last_check();
    const absl::Status kept = store.Summary(latest.run_id()).status();
    if (ReasonOf(kept) == v1::ERROR_REASON_RUN_NOT_FOUND) continue;
    RETURN_IF_ERROR(kept);
    if (AgeOf(latest.time(), now).value_or(INFINITY) < request.max_age_seconds())
      checks[gpu.index()] = latest;
  }
  return checks;
}

}  // namespace

absl::StatusOr<v1::GetStoredChecksResponse> ChooseStoredChecks(
    const v1::GetStoredChecksRequest& request, const v1::Environment& host, Store& store) {
  ASSIGN_OR_RETURN(const v1::Run fresh, ReadRun(request.id(), store));
  if (!fresh.spec().has_check()) return BadInput("run {} is not a check", fresh.id());
  ASSIGN_OR_RETURN(const ChecksByGpu checks, RecentChecksOfBusyGpus(request, fresh, host, store));
  v1::GetStoredChecksResponse response;
  if (checks.empty()) return response;
  v1::Run& stored = *response.mutable_stored();
  ASSIGN_OR_RETURN(stored, JoinChecks(checks, fresh, store));

  const auto is_stored = [&](uint32_t gpu) { return checks.contains(gpu); };
  v1::Run rest = WithoutGpus(fresh);
  CopyGpus(fresh, std::not_fn(is_stored), rest);
  if (rest.measurements().empty()) {
    // The findings on the host, and on other busy or missing GPUs, are all that is left.
    for (const v1::Finding& finding : rest.findings())
      IncludeVerdict(*stored.add_findings() = finding, stored);
    stored.mutable_unfit_gpus()->MergeFrom(rest.unfit_gpus());
    *response.mutable_run() = stored;
    return response;
  }
  *response.mutable_measured() = std::move(rest);
  const auto is_stored_and_bad = [&](uint32_t gpu) {
    return std::ranges::any_of(stored.findings(), [&](const v1::Finding& finding) {
      return finding.gpu() == gpu &&
             (finding.verdict() > v1::VERDICT_PASS || IsUnmetDemand(finding));
    });
  };
  v1::Run& run = *response.mutable_run() = WithoutGpus(fresh);
  CopyGpus(fresh, std::not_fn(is_stored_and_bad), run);
  CopyGpus(stored, is_stored_and_bad, run);
  return response;
}

}  // namespace gpuferry
