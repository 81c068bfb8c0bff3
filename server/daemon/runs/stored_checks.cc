// Stored checks in place of the GPUs that a check found busy.

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/model/answers.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/run.h"
#include "lib/model/times.h"
#include "server/daemon/runs/node_health.h"
#include "server/experiments/registry.h"

namespace gpuferry {
namespace {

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

// Without the GPUs that `drop` is true of, and without the answer, which sums them up.
v1::Run Without(v1::Run run, const std::function<bool(uint32_t gpu)>& drop) {
  const auto erase = [](auto* list, const auto& test) {
    list->erase(std::remove_if(list->begin(), list->end(), test), list->end());
  };
  erase(run.mutable_environment()->mutable_devices(), [&](auto& gpu) { return drop(gpu.index()); });
  erase(run.mutable_unfit_gpus(), [&](auto& gpu) { return drop(gpu.index()); });
  erase(run.mutable_measurements(), [&](auto& m) { return drop(m.gpu()); });
  erase(run.mutable_findings(), [&](const v1::Finding& finding) {
    return finding.has_gpu() ? drop(finding.gpu()) : finding.code() == kAnswerCode;
  });
  run.set_measurement_count(run.measurements_size());
  run.clear_verdict();
  for (const v1::Finding& finding : run.findings()) IncludeVerdict(finding, run);
  return run;
}

void AddGpus(const v1::Run& from, v1::Run& to) {
  to.mutable_environment()->mutable_devices()->MergeFrom(from.environment().devices());
  to.mutable_unfit_gpus()->MergeFrom(from.unfit_gpus());
  to.mutable_measurements()->MergeFrom(from.measurements());
  for (const v1::Finding& finding : from.findings())
    IncludeVerdict(*to.add_findings() = finding, to);
  to.set_measurement_count(to.measurements_size());
}

// One GPU's part of `source`, under the number that it has now, and by the floors of `fresh`.
v1::Run PartOf(const v1::Run& source, const v1::CheckRecord& check, uint32_t number,
               const v1::Run& fresh) {
  const v1::Device& gpu = check.environment().devices(0);
  v1::Run part = Without(source, [](uint32_t /*gpu*/) { return true; });
  // What was said of the host then may no longer hold, and the error may have been another GPU's.
  part.clear_findings();
  part.clear_error();
  part.set_state(v1::RUN_STATE_SUCCEEDED);
  *part.mutable_environment()->mutable_other_devices() = fresh.environment().other_devices();
  (*part.mutable_environment()->add_devices() = gpu).set_index(number);
  for (const v1::Measurement& m : source.measurements()) {
    if (m.gpu() == gpu.index()) (*part.add_measurements() = m).set_gpu(number);
  }
  // A run that 0.1.0 or 0.2.0 stored may lack the finding, or have one by a user's floors.
  v1::Finding& verdict = *part.add_findings();
  verdict.set_code("verdict");
  verdict.set_message(source.error().message());
  if (const v1::Finding* stated = VerdictOn(source, gpu.index())) verdict = *stated;
  SetVerdict(check.verdict(), check.likely_cause(), verdict);
  verdict.set_gpu(number);
  // It may be joined to a check with other times.
  if (check.verdict() != v1::VERDICT_PASS && !verdict.has_bad_since_time())
    *verdict.mutable_bad_since_time() = check.time();
  for (const v1::Finding& finding : source.findings()) {
    if (finding.has_gpu() && finding.gpu() == gpu.index() && !finding.has_verdict() &&
        finding.code() != kUnderFloorCode)
      (*part.add_findings() = finding).set_gpu(number);
  }
  const std::optional<v1::Finding> under = JudgeByFloors(
      number, check.h2d_bytes_per_second(), check.d2h_bytes_per_second(), fresh.spec().check());
  if (under && IsEvidence(check)) *part.add_findings() = *under;
  for (const v1::GpuHealth& unfit : fresh.unfit_gpus()) {
    if (unfit.index() == number) *part.add_unfit_gpus() = unfit;
  }
  return part;
}

v1::Run WithAnswer(v1::Run run) {
  if (const std::optional<v1::Finding> answer = AnswerOf(run)) *run.add_findings() = *answer;
  return run;
}

}  // namespace

absl::StatusOr<v1::GetStoredChecksResponse> ChooseStoredChecks(
    const v1::GetStoredChecksRequest& request, Store& store) {
  ASSIGN_OR_RETURN(const v1::Run fresh, ReadRun(request.id(), store));
  if (!fresh.spec().has_check()) return BadInput("run {} is not a check", fresh.id());
  const double now = UnixSeconds(request.has_now_time() ? request.now_time() : TimestampNow());
  const std::shared_ptr<const health::Records> records = store.Health(fresh.simulated());
  // A schedule checks each GPU as it becomes idle, so these may come from several runs.
  std::map<std::string, absl::StatusOr<v1::Run>> sources;
  std::vector<v1::Run> parts;
  std::set<uint32_t> gpus;
  for (const health::GpuRecord& record : *records) {
    const uint32_t gpu = record.device().index();
    const v1::Finding* verdict = VerdictOn(fresh, gpu);
    const v1::CheckRecord& latest = record.last_check();
    // A hang, a crash, a clearing or lost evidence outdates a check without replacing it.
    const bool stands =
        record.health().fitness() != v1::FITNESS_UNKNOWN ||
        (record.health().run_id() == latest.run_id() && latest.verdict() == v1::VERDICT_FAIL);
    if (record.presence() != stored::v1::PRESENCE_USABLE || !record.has_last_check() || !stands ||
        std::ranges::count(fresh.spec().gpus(), std::to_string(gpu)) == 0 ||
        (verdict != nullptr && verdict->likely_cause() != v1::CAUSE_OTHER_PROCESS) ||
        AgeOf(latest.time(), now).value_or(INFINITY) >= request.max_age_seconds())
      continue;
    // Only the latest counts, even if its run has been removed and an earlier one has not.
    const std::string& id = latest.run_id();
    if (!sources.contains(id)) sources[id] = ReadRun(id, store);
    const absl::StatusOr<v1::Run>& source = sources[id];
    if (ReasonOf(source.status()) == v1::ERROR_REASON_RUN_NOT_FOUND) continue;
    RETURN_IF_ERROR(source.status());
    parts.push_back(PartOf(*source, latest, gpu, fresh));
    gpus.insert(gpu);
  }
  v1::GetStoredChecksResponse response;
  if (parts.empty()) return response;
  const auto any = [](uint32_t /*gpu*/) { return true; };
  v1::Run& stored = *response.mutable_stored() = Without(std::ranges::min(parts, EndedBefore), any);
  for (const v1::Run& part : parts) AddGpus(part, stored);

  v1::Run rest = Without(fresh, [&](uint32_t gpu) { return gpus.contains(gpu); });
  if (rest.measurements().empty()) {
    // The findings on the host, and on other busy or missing GPUs, are all that is left.
    rest.clear_environment();
    AddGpus(rest, stored);
    *response.mutable_run() = WithAnswer(stored);
    return response;
  }
  *response.mutable_measured() = std::move(rest);
  const auto is_bad = [&](uint32_t gpu) {
    return std::ranges::any_of(stored.findings(), [&](const v1::Finding& finding) {
      return finding.gpu() == gpu &&
             (finding.verdict() > v1::VERDICT_PASS || IsUnmetDemand(finding));
    });
  };
  v1::Run joined = Without(fresh, is_bad);
  AddGpus(Without(stored, std::not_fn(is_bad)), joined);
  *response.mutable_run() = WithAnswer(std::move(joined));
  return response;
}

}  // namespace gpuferry
