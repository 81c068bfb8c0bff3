#include "client/commands/fleet_calls.h"

#include <absl/time/clock.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "client/commands/live_run.h"
#include "client/compare/evidence.h"
#include "client/compare/saved_runs.h"
#include "client/display/progress.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/errors.h"
#include "common/model/json.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "common/model/upgrade.h"

namespace gpuferry {
namespace {

constexpr double kCheckSeconds = 30;
constexpr double kRunSeconds = 600;

template <typename Item, typename Test>
void CopyWhere(const google::protobuf::RepeatedPtrField<Item>& from,
               google::protobuf::RepeatedPtrField<Item>& to, Test test) {
  for (const Item& item : from) {
    if (test(item)) *to.Add() = item;
  }
}

// For each GPU that `run` skipped, its latest stored check within --max-age. A schedule checks GPUs
// as they become idle, so these may be in several runs; the result has the id and times of the
// oldest.
absl::StatusOr<std::optional<v1::Run>> StoredCheck(Connection& daemon, const v1::Run& run,
                                                   double max_age_seconds) {
  // Their present numbers, by UUID.
  std::map<std::string, uint32_t> wanted;
  for (const v1::Device& device : daemon.devices().environment().devices()) {
    const v1::Finding* verdict = VerdictOn(run, device.index());
    if (std::ranges::count(run.spec().gpus(), std::to_string(device.index())) > 0 &&
        (verdict == nullptr || verdict->likely_cause() == v1::CAUSE_OTHER_PROCESS))
      wanted[device.uuid()] = device.index();
  }
  if (wanted.empty()) return std::nullopt;
  v1::ListChecksRequest request;
  request.set_page_size(1000);
  request.mutable_since_time()->set_seconds(
      std::max<int64_t>(0, absl::ToUnixSeconds(absl::Now() - absl::Seconds(max_age_seconds)) + 1));
  ASSIGN_OR_RETURN(const v1::ListChecksResponse history, daemon.List(request));
  std::optional<v1::Run> merged;
  v1::Run source;
  v1::Run parts;
  for (const v1::CheckRecord& check : history.checks()) {
    const v1::Device& gpu = check.environment().devices(0);
    const auto now = wanted.extract(gpu.uuid());
    if (now.empty()) continue;
    if (source.id() != check.run_id()) {
      ASSIGN_OR_RETURN(source, daemon.Get(check.run_id()));
    }
    (*parts.mutable_environment()->add_devices() = gpu).set_index(now.mapped());
    for (const v1::Measurement& m : source.measurements()) {
      if (m.gpu() == gpu.index()) (*parts.add_measurements() = m).set_gpu(now.mapped());
    }
    for (const v1::Finding& finding : source.findings()) {
      if (finding.gpu() == gpu.index()) (*parts.add_findings() = finding).set_gpu(now.mapped());
    }
    merged = source;
  }
  if (!merged) return merged;
  *merged->mutable_environment()->mutable_devices() = parts.environment().devices();
  *merged->mutable_environment()->mutable_other_devices() = run.environment().other_devices();
  *merged->mutable_measurements() = parts.measurements();
  *merged->mutable_findings() = parts.findings();
  merged->set_measurement_count(parts.measurements_size());
  // The findings say what became of these GPUs. The source's error may have been another's.
  merged->set_state(v1::RUN_STATE_SUCCEEDED);
  merged->clear_error();
  merged->clear_verdict();
  Upgrade(*merged);
  return merged;
}

struct Answer {
  // Empty if the host did not get as far as a run.
  v1::Run to_save;
  // One, or two if some of its GPUs were measured and stored checks replace the others.
  std::vector<HostResult> results;
};

Answer WithStored(const v1::Run& fresh, v1::Run stored) {
  stored.set_target(fresh.target());
  const auto not_stored = [&](uint32_t gpu) {
    return std::ranges::count(stored.environment().devices(), gpu, &v1::Device::index) == 0;
  };
  v1::Run rest = fresh;
  rest.clear_findings();
  rest.mutable_environment()->clear_devices();
  CopyWhere(fresh.findings(), *rest.mutable_findings(),
            [&](const v1::Finding& finding) { return not_stored(finding.gpu()); });
  CopyWhere(fresh.environment().devices(), *rest.mutable_environment()->mutable_devices(),
            [&](const v1::Device& device) { return not_stored(device.index()); });

  HostResult from_history = HostResult::Of(stored);
  from_history.status = v1::HOST_STATUS_STORED;
  if (fresh.state() != v1::RUN_STATE_BUSY)
    return {fresh, {from_history, HostResult::Of(std::move(rest))}};
  // Nothing was measured, so the findings that name other busy or missing GPUs are all that is
  // left.
  from_history.run.mutable_findings()->MergeFrom(rest.findings());
  Upgrade(from_history.run);
  return {from_history.run, {from_history}};
}

absl::StatusOr<Answer> Ask(const Target& target, const FleetCall& call) {
  if (Interrupted()) return absl::CancelledError("interrupted");
  ConnectOptions options = call.connect;
  options.server = target.address;
  options.local = false;
  options.ssh_interactive = false;
  options.reconnect_seconds = std::min(options.reconnect_seconds, options.connect_seconds);
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> daemon,
                   Connection::Open(options, Connection::Purpose::kGpus));

  // Unlike a run's own timeout, this also covers the wait in that host's queue.
  const double timeout = call.spec.has_timeout_seconds() ? call.spec.timeout_seconds()
                         : call.spec.has_check()         ? kCheckSeconds
                                                         : kRunSeconds;
  const absl::Time deadline = absl::Now() + absl::Seconds(timeout);
  ASSIGN_OR_RETURN(v1::Run run, daemon->Execute(call.spec, {.should_cancel = [&] {
                                                  return Interrupted() || absl::Now() > deadline;
                                                }}));
  if (run.state() == v1::RUN_STATE_CANCELLED && absl::Now() > deadline) {
    const bool never_began = !run.has_plan();
    run.set_state(never_began ? v1::RUN_STATE_BUSY : v1::RUN_STATE_FAILED);
    run.mutable_error()->set_reason(never_began ? v1::ERROR_REASON_GPU_BUSY
                                                : v1::ERROR_REASON_TIMEOUT);
    if (!never_began) run.mutable_error()->set_fault(v1::FAULT_REQUEST);
    run.mutable_error()->set_message(fmt::format(
        "{} after {}", never_began ? "it was still waiting for its turn" : "it had not finished",
        FormatSeconds(timeout)));
  }
  run.set_target(CleanUtf8(target.name));
  if (call.max_age_seconds &&
      (run.state() == v1::RUN_STATE_BUSY || run.state() == v1::RUN_STATE_SUCCEEDED)) {
    ASSIGN_OR_RETURN(const std::optional<v1::Run> stored,
                     StoredCheck(*daemon, run, *call.max_age_seconds));
    if (stored) return WithStored(run, *stored);
  }
  return Answer{run, {HostResult::Of(run)}};
}

HostResult ResultOfError(const Target& target, const absl::Status& error) {
  HostResult result{.host = target.name,
                    .status = ExitStatusOf(error) == kExitUnreachable ? v1::HOST_STATUS_UNREACHABLE
                                                                      : v1::HOST_STATUS_FAILED};
  // Without a reason it is not a daemon's answer, and nobody can say whose fault it is.
  if (ReasonOf(error) != v1::ERROR_REASON_UNSPECIFIED)
    result.error = EndedBy(v1::RUN_STATE_FAILED, error).error();
  result.error.set_message(CleanUtf8(MessageOf(error)));
  return result;
}

}  // namespace

absl::StatusOr<std::vector<HostResult>> CallFleet(const std::vector<Target>& targets,
                                                  const FleetCall& call, const Terminal& terminal) {
  std::vector<Answer> answers(targets.size());
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  std::set<size_t> pending;
  for (size_t i = 0; i < targets.size(); ++i) pending.insert(i);
  absl::Status saved;
  ProgressBar bar(terminal);
  bar.Update(0, Counted(targets.size(), "host"));

  const auto serve = [&] {
    for (size_t i = next++; i < targets.size(); i = next++) {
      absl::StatusOr<Answer> answer = Ask(targets[i], call);
      answers[i] = answer.ok() ? *std::move(answer)
                               : Answer{.results = {ResultOfError(targets[i], answer.status())}};
      const v1::Run& run = answers[i].to_save;
      const std::lock_guard guard(mutex);
      if (!call.folder.empty() && !run.id().empty())
        saved.Update(WriteFile(call.folder + "/" + FileNameFor(targets[i].name),
                               ToJson(run, JsonLayout::kIndented)));
      pending.erase(i);
      const size_t done = targets.size() - pending.size();
      bar.Update(
          static_cast<double>(done) / static_cast<double>(targets.size()),
          fmt::format("{}/{} hosts{}", done, targets.size(),
                      pending.empty() ? "" : ", waiting for " + targets[*pending.begin()].name));
    }
  };
  std::vector<std::thread> callers(std::min<uint64_t>(call.parallel, targets.size()));
  for (std::thread& caller : callers) caller = std::thread(serve);
  for (std::thread& caller : callers) caller.join();
  RETURN_IF_ERROR(saved);
  std::vector<HostResult> results;
  for (Answer& answer : answers) std::ranges::move(answer.results, std::back_inserter(results));
  return results;
}

}  // namespace gpuferry
