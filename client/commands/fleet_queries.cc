// fleet devices, health, history and baseline.

#include <absl/time/clock.h>

#include "client/commands/commands.h"
#include "client/commands/fleet_query.h"
#include "lib/analysis/fleet/baseline.h"
#include "lib/analysis/fleet/devices.h"
#include "lib/analysis/fleet/history.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/causes.h"
#include "lib/model/errors.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/text/text.h"

namespace gpuferry {
namespace {

using DeviceRow = v1::FleetDeviceRow;

absl::Status AskForDevices(HostCall& /*call*/, connect::Connection& daemon,
                           std::vector<DeviceRow>& rows) {
  rows = fleet::DeviceRowsOf(daemon.devices().environment());
  RETURN_IF_ERROR(ProblemOf(daemon.devices()));
  return rows.empty() ? absl::FailedPreconditionError("it lists no GPU") : absl::OkStatus();
}

DeviceRow DeviceFailureRow(bool unreachable) {
  DeviceRow row;
  row.set_state(unreachable ? v1::DEVICE_STATE_UNREACHABLE : v1::DEVICE_STATE_FAILED);
  return row;
}

absl::StatusOr<int> ShowFleetDevices(const Context& context, const FleetQuery& query) {
  ASSIGN_OR_RETURN(auto hosts, Collect<DeviceRow>(context, query, AskForDevices, DeviceFailureRow));
  const v1::FleetDevices fleet = fleet::SumUpDevices(std::move(hosts));
  context.Show(output::OutputOf(fleet));
  return WorstExitStatus(fleet.rows(), [&](const DeviceRow& row) {
    const bool warning = !row.oddities().empty() || row.state() == v1::DEVICE_STATE_UNUSABLE;
    if (row.state() == v1::DEVICE_STATE_LOST || (context.strict && warning)) return kExitVerdict;
    if (row.state() == v1::DEVICE_STATE_FAILED) return kExitRunFailed;
    return row.state() == v1::DEVICE_STATE_UNREACHABLE ? kExitUnreachable : kExitFine;
  });
}

using HealthRow = v1::FleetHealthRow;

struct FleetHealthRequest {
  FleetQuery query;
  bool only_bad = false;
  bool clear = false;
};

absl::Status AskForHealth(bool clear, connect::Connection& daemon, std::vector<HealthRow>& rows) {
  v1::ClearHealthResponse answer;
  if (clear) {
    ASSIGN_OR_RETURN(answer, daemon.ClearHealth({}));
  } else {
    ASSIGN_OR_RETURN(*answer.mutable_health(), daemon.GetHealth());
  }
  const v1::Health& health = answer.health();
  HealthRow& row = rows.emplace_back();
  row.set_fitness(health.fitness());
  row.set_summary(health.summary());
  row.set_needs_action(health.has_bad_since_time());
  if (health.has_cause()) row.set_cause(health.cause());
  if (health.has_bad_since_time()) *row.mutable_bad_since_time() = health.bad_since_time();
  *row.mutable_gpus() = health.gpus();
  *row.mutable_cleared() = answer.cleared();
  return absl::OkStatus();
}

absl::StatusOr<int> ShowFleetHealth(const Context& context, const FleetHealthRequest& request) {
  if (request.clear && request.only_bad)
    return BadInput("give either --clear or --only-bad, not both");
  const auto ask = [&](HostCall& /*call*/, connect::Connection& daemon,
                       std::vector<HealthRow>& rows) {
    return AskForHealth(request.clear, daemon, rows);
  };
  const auto failure = [](bool /*unreachable*/) {
    HealthRow row;
    row.set_fitness(v1::FITNESS_UNKNOWN);
    return row;
  };
  ASSIGN_OR_RETURN(const auto hosts, Collect<HealthRow>(context, request.query, ask, failure));
  v1::FleetHealth fleet;
  fleet.set_clearing(request.clear);
  for (const std::vector<HealthRow>& host : hosts) *fleet.add_rows() = host.front();
  std::ranges::stable_sort(*fleet.mutable_rows(), {}, [](const HealthRow& row) {
    return std::tuple(row.fitness() != v1::FITNESS_UNFIT, row.fitness() == v1::FITNESS_FIT,
                      !row.needs_action(), SeverityRank(row.cause()));
  });
  const auto status_of = [&](const HealthRow& row) {
    if (request.clear) return row.has_message() ? kExitUnreachable : kExitFine;
    if (row.fitness() == v1::FITNESS_UNFIT || (context.strict && row.needs_action()))
      return kExitVerdict;
    return row.fitness() == v1::FITNESS_FIT ? kExitFine : kExitUnreachable;
  };
  if (request.only_bad) {
    for (const HealthRow& row : fleet.rows()) {
      if (status_of(row) == kExitVerdict) Print(Printable(row.host()) + "\n");
    }
    // To standard error, so that nobody takes an empty list for a fleet that is fit.
    output::Document answer = output::DocumentOf(fleet, {});
    answer.sections.clear();
    fputs(output::RenderText(answer, context.err).c_str(), stderr);
  } else {
    context.Show(output::OutputOf(fleet));
  }
  return WorstExitStatus(fleet.rows(), status_of);
}

using HistoryRow = v1::FleetHistoryRow;

// Small, since each host that is being called has one in memory.
constexpr uint64_t kPageSize = 250;

struct HistoryRequest {
  FleetQuery query;
  double since_seconds = 7 * 86400;
  double max_age_seconds = 7 * 86400;
  uint64_t limit = 20'000;
};

absl::Status CountChecks(HostCall& call, connect::Connection& daemon, const HistoryRequest& asked,
                         std::vector<HistoryRow>& rows) {
  v1::ListChecksRequest request;
  request.mutable_since_time()->set_seconds(
      absl::ToUnixSeconds(absl::Now() - absl::Seconds(std::min(asked.since_seconds, 1e9))));
  for (uint64_t left = asked.limit == 0 ? UINT64_MAX : asked.limit; left > 0;) {
    RETURN_IF_ERROR(call.CheckInTime());
    request.set_page_size(static_cast<uint32_t>(std::min(kPageSize, left)));
    ASSIGN_OR_RETURN(const v1::ListChecksResponse page, daemon.List(request));
    for (const v1::CheckRecord& check : page.checks()) fleet::CountCheck(check, rows);
    left = page.next_page_token().empty() ? 0 : left - std::min<uint64_t>(left, page.checks_size());
    request.set_page_token(page.next_page_token());
  }
  return absl::OkStatus();
}

HistoryRow HistoryFailureRow(bool unreachable) {
  HistoryRow row;
  row.set_fitness(v1::FITNESS_UNKNOWN);
  row.set_standing(unreachable ? v1::HISTORY_STANDING_UNREACHABLE : v1::HISTORY_STANDING_FAILED);
  return row;
}

ExitStatus HistoryExitStatus(const HistoryRow& row, bool strict) {
  const bool bad = row.standing() == v1::HISTORY_STANDING_BAD;
  if ((bad && row.fitness() != v1::FITNESS_FIT) ||
      (strict && (bad || row.verdict() == v1::VERDICT_WARN)))
    return kExitVerdict;
  if (row.standing() == v1::HISTORY_STANDING_UNREACHABLE) return kExitUnreachable;
  const bool cannot_tell = row.standing() == v1::HISTORY_STANDING_FAILED ||
                           row.standing() == v1::HISTORY_STANDING_UNCHECKED ||
                           row.standing() == v1::HISTORY_STANDING_OLD;
  return cannot_tell ? kExitRunFailed : kExitFine;
}

absl::StatusOr<int> ShowHistory(const Context& context, const HistoryRequest& request) {
  const fleet::HistoryWindow window{
      .since_seconds = request.since_seconds,
      .max_age_seconds = std::min(request.max_age_seconds, request.since_seconds)};
  const auto ask = [&](HostCall& call, connect::Connection& daemon, std::vector<HistoryRow>& rows) {
    ASSIGN_OR_RETURN(const v1::Health health, daemon.GetHealth());
    for (const v1::GpuHealth& gpu : health.gpus())
      rows.push_back(fleet::HistoryRowOf(gpu, window, absl::Now()));
    const absl::Status counted = CountChecks(call, daemon, request, rows);
    // Bad news stands even if the rest could not be read.
    if (!counted.ok())
      std::erase_if(
          rows, [](const HistoryRow& row) { return row.standing() != v1::HISTORY_STANDING_BAD; });
    RETURN_IF_ERROR(counted);
    RETURN_IF_ERROR(ProblemOf(daemon.devices()));
    return rows.empty() ? absl::FailedPreconditionError("it lists no GPU") : absl::OkStatus();
  };
  ASSIGN_OR_RETURN(auto hosts, Collect<HistoryRow>(context, request.query, ask, HistoryFailureRow));
  const v1::FleetHistory fleet = fleet::SumUpHistory(std::move(hosts), window);
  context.Show(output::OutputOf(fleet));
  return WorstExitStatus(
      fleet.rows(), [&](const HistoryRow& row) { return HistoryExitStatus(row, context.strict); });
}

using BaselineRow = v1::FleetBaselineRow;

struct BaselineRequest {
  FleetQuery query;
  double max_age_seconds = 7 * 86400;
  bool force = false;
  bool clear = false;
};

// The newest check that passes the test.
absl::StatusOr<std::optional<v1::Run>> FindCheck(HostCall& call, connect::Connection& daemon,
                                                 bool (*test)(const v1::Run&)) {
  v1::ListRunsRequest request;
  request.set_experiment(v1::EXPERIMENT_CHECK);
  // The latest check is nearly always the first, and a baseline may be the last of thousands.
  for (request.set_page_size(10);; request.set_page_size(250)) {
    RETURN_IF_ERROR(call.CheckInTime());
    ASSIGN_OR_RETURN(const v1::ListRunsResponse page, daemon.List(request));
    for (const v1::Run& run : page.runs()) {
      if (run.simulated() == daemon.devices().simulated() && test(run)) return run;
    }
    if (page.next_page_token().empty()) return std::nullopt;
    request.set_page_token(page.next_page_token());
  }
}

BaselineRow HostRow(v1::BaselineOutcome outcome) {
  BaselineRow row;
  row.set_outcome(outcome);
  return row;
}

absl::Status Clear(HostCall& call, connect::Connection& daemon, std::vector<BaselineRow>& rows) {
  ASSIGN_OR_RETURN(const std::optional<v1::Run> baseline,
                   FindCheck(call, daemon, [](const v1::Run& run) { return run.baseline(); }));
  if (!baseline) {
    rows = {HostRow(v1::BASELINE_OUTCOME_NONE_TO_CLEAR)};
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(daemon.SetBaseline(baseline->id(), /*clear=*/true).status());
  rows = {HostRow(v1::BASELINE_OUTCOME_CLEARED)};
  rows[0].set_run_id(baseline->id());
  *rows[0].mutable_check_time() = baseline->end_time();
  return absl::OkStatus();
}

absl::Status Mark(const BaselineRequest& request, HostCall& call, connect::Connection& daemon,
                  std::vector<BaselineRow>& rows) {
  ASSIGN_OR_RETURN(const std::optional<v1::Run> latest,
                   FindCheck(call, daemon, fleet::WasCarriedOut));
  if (!latest) {
    rows = {HostRow(v1::BASELINE_OUTCOME_IMPOSSIBLE)};
    rows[0].set_message("there is no check yet");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const v1::Run check, daemon.Get(latest->id()));
  fleet::BaselineReview review = fleet::ReviewBaseline(check, daemon.devices().environment(),
                                                       request.max_age_seconds, absl::Now());
  v1::BaselineOutcome outcome = v1::BASELINE_OUTCOME_MARKED;
  if (!review.possible) {
    outcome = v1::BASELINE_OUTCOME_IMPOSSIBLE;
  } else if (!request.force && std::ranges::any_of(review.rows, &BaselineRow::has_message)) {
    outcome = v1::BASELINE_OUTCOME_HELD_BACK;
  } else {
    RETURN_IF_ERROR(call.CheckInTime());
    RETURN_IF_ERROR(daemon.SetBaseline(check.id(), /*clear=*/false).status());
  }
  rows = std::move(review.rows);
  for (BaselineRow& row : rows) row.set_outcome(outcome);
  return absl::OkStatus();
}

ExitStatus ExitStatusOfRow(const BaselineRow& row) {
  switch (row.outcome()) {
    case v1::BASELINE_OUTCOME_HELD_BACK:
    case v1::BASELINE_OUTCOME_IMPOSSIBLE:
      return kExitVerdict;
    case v1::BASELINE_OUTCOME_FAILED:
      return kExitRunFailed;
    case v1::BASELINE_OUTCOME_UNREACHABLE:
      return kExitUnreachable;
    default:
      return kExitFine;
  }
}

absl::StatusOr<int> SetBaselines(const Context& context, const BaselineRequest& request) {
  if (request.clear && request.force) return BadInput("give either --clear or --force, not both");
  const auto ask = [&](HostCall& call, connect::Connection& daemon,
                       std::vector<BaselineRow>& rows) {
    return request.clear ? Clear(call, daemon, rows) : Mark(request, call, daemon, rows);
  };
  const auto failure = [](bool unreachable) {
    return HostRow(unreachable ? v1::BASELINE_OUTCOME_UNREACHABLE : v1::BASELINE_OUTCOME_FAILED);
  };
  ASSIGN_OR_RETURN(auto hosts, Collect<BaselineRow>(context, request.query, ask, failure));
  v1::FleetBaselines fleet = fleet::SumUpBaselines(std::move(hosts));
  fleet.set_clearing(request.clear);
  context.Show(output::OutputOf(fleet));
  return WorstExitStatus(fleet.rows(), ExitStatusOfRow);
}

}  // namespace

Command FleetDevicesCommand(const Context& context) {
  const auto query = std::make_shared<FleetQuery>();
  return {.name = "devices",
          .summary = "Sum up every host's GPUs, and name the odd and the lost ones.",
          .flags = query->Flags(),
          .action = [&context, query] { return ShowFleetDevices(context, *query); }};
}

Command FleetHealthCommand(const Context& context) {
  const auto request = std::make_shared<FleetHealthRequest>();
  std::vector<Flag> flags = request->query.Flags();
  flags.insert(
      flags.end(),
      {{"--only-bad", "", "Print only the unfit hosts, one a line", Into(request->only_bad)},
       {"--clear", "", "Do on each host what 'health --clear' does", Into(request->clear)}});
  return {.name = "health",
          .summary = "Say which nodes are fit, unfit and unknown.",
          .flags = std::move(flags),
          .action = [&context, request] { return ShowFleetHealth(context, *request); }};
}

Command FleetHistoryCommand(const Context& context) {
  const auto request = std::make_shared<HistoryRequest>();
  std::vector<Flag> flags = request->query.Flags();
  flags.insert(flags.end(),
               {{"--since", "TIME", "Name the nodes that recovered in the last TIME (7d)",
                 Into(request->since_seconds, ParseSeconds)},
                {"--max-age", "TIME", "A check older than this, or than --since, is old (7d)",
                 Into(request->max_age_seconds, ParseSeconds)},
                {"--limit", "N", "The most checks to count on a host, or 0 for all (20000)",
                 Into(request->limit, ParseCount)}});
  return {.name = "history",
          .summary = "Name the nodes that need action: why, since when, and what changed.",
          .flags = std::move(flags),
          .action = [&context, request] { return ShowHistory(context, *request); }};
}

Command FleetBaselineCommand(const Context& context) {
  const auto request = std::make_shared<BaselineRequest>();
  std::vector<Flag> flags = request->query.Flags();
  flags.insert(flags.end(),
               {{"--max-age", "TIME", "Hold back a check that is older than this (7d)",
                 Into(request->max_age_seconds, ParseSeconds)},
                {"--force", "", "Also mark a check that did not pass, left out a GPU, or is old",
                 Into(request->force)},
                {"--clear", "", "Remove each host's baseline instead", Into(request->clear)}});
  return {.name = "baseline",
          .summary = "Make each host's latest check its baseline, if it passed.",
          .flags = std::move(flags),
          .action = [&context, request] { return SetBaselines(context, *request); }};
}

}  // namespace gpuferry
