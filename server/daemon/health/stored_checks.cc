#include <absl/time/clock.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "server/daemon/health/health.h"

namespace gpuferry {
namespace {

// By each GPU's present number.
using ChecksByGpu = std::map<uint32_t, v1::CheckRecord>;

absl::StatusOr<v1::Run> ReadRun(const std::string& id, Store& store) {
  v1::Run run;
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
  to.set_measurement_count(to.measurements_size());
}

// The record's verdict is by the daemon's floors, and the new check may have floors of its own.
v1::Finding StoredVerdict(const v1::Run& source, const v1::CheckRecord& check, uint32_t number,
                          const v1::CheckSpec& floors) {
  v1::Finding finding;
  if (const v1::Finding* stated = VerdictOn(source, check.environment().devices(0).index()))
    finding = *stated;
  finding.set_gpu(number);
  const bool under_floor = check.verdict() != v1::VERDICT_FAIL && IsEvidence(check) &&
                           (check.h2d_bytes_per_second() < floors.min_h2d_bytes_per_second() ||
                            check.d2h_bytes_per_second() < floors.min_d2h_bytes_per_second());
  const v1::Verdict verdict = under_floor ? v1::VERDICT_FAIL : check.verdict();
  if (verdict != finding.verdict()) {
    finding.set_message(fmt::format("GPU {} moved {} to the GPU and {} back in its stored check{}.",
                                    number, FormatRate(check.h2d_bytes_per_second()),
                                    FormatRate(check.d2h_bytes_per_second()),
                                    under_floor ? ", which is under your floor" : ""));
    finding.clear_advice();
    SetVerdict(verdict,
               under_floor && !check.has_likely_cause() ? v1::CAUSE_UNKNOWN : check.likely_cause(),
               finding);
  }
  // An old run that found wrong data may have only its error, and no finding.
  if (finding.code().empty()) {
    finding.set_code("verdict");
    finding.set_message(source.error().message());
  }
  // The joined run may have another check's times, so the finding has to hold its own.
  if (verdict == v1::VERDICT_PASS) {
    finding.clear_bad_since_time();
  } else if (check.has_bad_since_time() || !finding.has_bad_since_time()) {
    *finding.mutable_bad_since_time() =
        check.has_bad_since_time() ? check.bad_since_time() : check.time();
  }
  return finding;
}

// A schedule checks each GPU as it becomes idle, so the checks may come from several runs.
absl::StatusOr<v1::Run> JoinChecks(const ChecksByGpu& checks, const v1::Run& fresh, Store& store) {
  const auto oldest = std::ranges::min_element(checks, {}, [](const auto& entry) {
    return std::pair(entry.second.time().seconds(), entry.second.time().nanos());
  });
  ASSIGN_OR_RETURN(v1::Run source, ReadRun(oldest->second.run_id(), store));
  v1::Run joined = WithoutGpus(source);
  joined.set_baseline(oldest->second.baseline());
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
    const v1::Finding verdict = StoredVerdict(source, check, number, fresh.spec().check());
    IncludeVerdict(*joined.add_findings() = verdict, joined);
    for (const v1::Finding& finding : source.findings()) {
      if (finding.has_gpu() && finding.gpu() == gpu.index() && !finding.has_verdict())
        (*joined.add_findings() = finding).set_gpu(number);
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
  ChecksByGpu checks;
  for (const v1::Device& gpu : host.devices()) {
    const v1::Finding* verdict = VerdictOn(fresh, gpu.index());
    if (std::ranges::count(fresh.spec().gpus(), std::to_string(gpu.index())) == 0 ||
        (verdict != nullptr && verdict->likely_cause() != v1::CAUSE_OTHER_PROCESS))
      continue;
    // Only the latest counts, even if a wrong clock makes an earlier one look more recent.
    ASSIGN_OR_RETURN(const std::optional<v1::CheckRecord> latest, store.LatestCheck(gpu.uuid()));
    if (latest && AgeOf(latest->time(), now).value_or(INFINITY) < request.max_age_seconds())
      checks[gpu.index()] = *latest;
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
    *response.mutable_run() = stored;
    return response;
  }
  *response.mutable_measured() = std::move(rest);
  const auto is_stored_and_bad = [&](uint32_t gpu) {
    return is_stored(gpu) && VerdictOn(stored, gpu)->verdict() != v1::VERDICT_PASS;
  };
  v1::Run& run = *response.mutable_run() = WithoutGpus(fresh);
  CopyGpus(fresh, std::not_fn(is_stored_and_bad), run);
  CopyGpus(stored, is_stored_and_bad, run);
  return response;
}

}  // namespace gpuferry
