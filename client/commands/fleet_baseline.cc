#include <absl/time/clock.h>

#include "client/commands/fleet_queries.h"
#include "lib/analysis/fleet/baseline.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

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
  ASSIGN_OR_RETURN(auto hosts, request.query.Collect<BaselineRow>(context, ask, failure));
  v1::FleetBaselines fleet = fleet::SumUpBaselines(std::move(hosts));
  fleet.set_clearing(request.clear);
  context.Show(output::OutputOf(fleet));
  return WorstExitStatus(fleet.rows(), ExitStatusOfRow);
}

}  // namespace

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
