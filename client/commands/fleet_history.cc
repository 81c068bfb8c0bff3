#include <absl/time/clock.h>

#include "client/commands/fleet_queries.h"
#include "lib/analysis/fleet/history.h"
#include "lib/base/units.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

using HistoryRow = v1::FleetHistoryRow;

// Small, since each host that is being called has one in memory.
constexpr uint64_t kPageSize = 250;

struct HistoryRequest {
  FleetQuery query;
  double since_seconds = 7 * 86400;
  double max_age_seconds = 7 * 86400;
  uint64_t limit = 20'000;
};

// The daemon is not asked to filter by time, since a GPU may have been bad for longer than that.
absl::Status ReadChecks(HostCall& call, connect::Connection& daemon, uint64_t limit,
                        fleet::HistoryDigest& digest) {
  v1::ListChecksRequest request;
  for (uint64_t left = limit == 0 ? UINT64_MAX : limit;;) {
    request.set_page_size(static_cast<uint32_t>(std::min(kPageSize, left)));
    ASSIGN_OR_RETURN(const v1::ListChecksResponse page, daemon.List(request));
    for (const v1::CheckRecord& check : page.checks()) digest.Add(check);
    left -= std::min<uint64_t>(left, page.checks_size());
    if (page.next_page_token().empty() || left == 0 || !digest.WantsMore()) return absl::OkStatus();
    RETURN_IF_ERROR(call.CheckInTime());
    request.set_page_token(page.next_page_token());
  }
}

HistoryRow HistoryFailureRow(bool unreachable) {
  HistoryRow row;
  row.set_standing(unreachable ? v1::HISTORY_STANDING_UNREACHABLE : v1::HISTORY_STANDING_FAILED);
  return row;
}

ExitStatus HistoryExitStatus(const HistoryRow& row, bool strict) {
  if (row.verdict() >= (strict ? v1::VERDICT_WARN : v1::VERDICT_FAIL)) return kExitVerdict;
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
    fleet::HistoryDigest digest(daemon.devices(), window, absl::Now());
    const absl::Status read = ReadChecks(call, daemon, request.limit, digest);
    rows = digest.Rows();
    // Bad news stands even if the rest could not be read.
    if (!read.ok())
      std::erase_if(
          rows, [](const HistoryRow& row) { return row.standing() != v1::HISTORY_STANDING_BAD; });
    RETURN_IF_ERROR(read);
    RETURN_IF_ERROR(ProblemOf(daemon.devices()));
    return rows.empty() ? absl::FailedPreconditionError("it lists no GPU") : absl::OkStatus();
  };
  ASSIGN_OR_RETURN(auto hosts, request.query.Collect<HistoryRow>(context, ask, HistoryFailureRow));
  const v1::FleetHistory fleet = fleet::SumUpHistory(std::move(hosts), window);
  context.Show(output::OutputOf(fleet));
  return WorstExitStatus(
      fleet.rows(), [&](const HistoryRow& row) { return HistoryExitStatus(row, context.strict); });
}

}  // namespace

Command FleetHistoryCommand(const Context& context) {
  const auto request = std::make_shared<HistoryRequest>();
  std::vector<Flag> flags = request->query.Flags();
  flags.insert(flags.end(),
               {{"--since", "TIME", "Name the nodes that recovered in the last TIME (7d)",
                 Into(request->since_seconds, ParseSeconds)},
                {"--max-age", "TIME", "A check older than this, or than --since, is old (7d)",
                 Into(request->max_age_seconds, ParseSeconds)},
                {"--limit", "N", "The most records to read from a host, or 0 for all (20000)",
                 Into(request->limit, ParseCount)}});
  return {
      .name = "history",
      .summary = "Name the nodes whose stored checks are bad: why, since when, and what changed.",
      .flags = std::move(flags),
      .action = [&context, request] { return ShowHistory(context, *request); }};
}

}  // namespace gpuferry
