#include "client/commands/fleet_verdict.h"

#include <absl/time/clock.h>

#include <algorithm>

#include "lib/analysis/fleet/members.h"
#include "lib/analysis/fleet/prices.h"
#include "lib/base/files.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/run.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/groups.h"
#include "lib/output/text/text.h"

namespace gpuferry {
namespace {

// What prices are matched with, unless the user groups by something else.
constexpr const char* kInstanceLabel = "instance";

ExitStatus FleetExitStatus(const v1::FleetReport& report, bool strict, bool stale_counts) {
  const auto any = [&](auto test) { return std::ranges::any_of(report.rows(), test); };
  if (!report.slow_groups().empty() || any([&](const v1::FleetRow& row) {
        // Wrong data is a failed verdict, but its status is that of a failed run.
        return row.status() != v1::HOST_STATUS_FAILED &&
               (row.outlier() || row.has_fitness() ||
                row.verdict() >= (strict ? v1::VERDICT_WARN : v1::VERDICT_FAIL) ||
                (row.state() == v1::NODE_STATE_NEEDS_ACTION &&
                 (strict || (!row.has_verdict() && row.likely_cause() == v1::CAUSE_GPU_MISSING))));
      }))
    return kExitVerdict;
  if (any([&](const v1::FleetRow& row) {
        return row.status() == v1::HOST_STATUS_FAILED ||
               (stale_counts && row.cause() == fleet::kStaleCause);
      }))
    return kExitRunFailed;
  if (any([](const v1::FleetRow& row) { return row.status() == v1::HOST_STATUS_UNREACHABLE; }))
    return kExitUnreachable;
  return any([](const v1::FleetRow& row) { return row.status() != v1::HOST_STATUS_BUSY; })
             ? kExitFine
             : kExitBusy;
}

// The answer goes to standard error, so that nobody takes an empty list for a fleet that passed.
void PrintBadNodes(const Context& context, const v1::FleetReport& report) {
  std::string names;
  for (const v1::FleetNode& node : report.nodes()) {
    if (node.state() == v1::NODE_STATE_NEEDS_ACTION) names += Printable(node.name()) + "\n";
  }
  Print(names);
  std::vector<output::Cell> answer = {output::NodesAnswer(report)};
  if (!report.slow_groups().empty()) answer.push_back(output::SlowGroupsAnswer(report));
  fputs(output::RenderText({report.simulated(), answer}, context.err).c_str(), stderr);
}

}  // namespace

std::vector<Flag> FleetVerdict::RankingFlags() {
  return {
      {"--group-by", "LABEL", "Group by this label of the host or the run, instead of by GPU name",
       Into(options_.group_label)},
      {"--reference", "GROUP", "The group that the others are set against (the largest)",
       Into(options_.reference)},
      {"--prices", "FILE", "Rank by cost too, from a CSV file of instance,dollars_per_hour",
       Into(prices_file_)},
      {"--rank-by", "CASE", "Rank by this case, such as 'd2h pinned 64 MiB'",
       Into(options_.rank_case)},
      {"--threshold", "NUMBER", "The least slowdown that counts (5%)",
       Into(threshold_, ParseShare)}};
}

std::vector<Flag> FleetVerdict::Flags() {
  std::vector<Flag> flags = RankingFlags();
  flags.push_back(
      {"--only-bad", "", "Print only the hosts that need action, one a line", Into(only_bad_)});
  return flags;
}

Flag FleetVerdict::MaxAgeFlag() {
  return {"--max-age", "TIME", "A saved run older than this is stale (a day older than the newest)",
          Into(options_.max_age_seconds, ParseSeconds)};
}

absl::Status FleetVerdict::Prepare() {
  if (prices_file_.empty()) return absl::OkStatus();
  const absl::StatusOr<std::string> text = ReadFile(prices_file_);
  if (!text.ok()) return WithContext("--prices", AsBadInput(text.status()));
  absl::StatusOr<fleet::Prices> prices = fleet::ParsePrices(*text);
  RETURN_IF_ERROR(WithContext(Printable(prices_file_), prices.status()));
  options_.prices = *std::move(prices);
  return absl::OkStatus();
}

absl::StatusOr<v1::FleetReport> FleetVerdict::Judge(const fleet::FleetDigest& fleet) const {
  fleet::FleetOptions options = options_;
  options.threshold = threshold_.value_or(compare::kDefaultThreshold);
  options.now = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  if (!options.prices.empty() && options.group_label.empty() &&
      std::ranges::any_of(fleet.hosts, [](const fleet::HostDigest& host) {
        return LabelOf(host.run(), kInstanceLabel).has_value();
      }))
    options.group_label = kInstanceLabel;
  return fleet::CompareFleet(fleet, options);
}

bool FleetVerdict::groups_first() const {
  return !options_.group_label.empty() || !options_.reference.empty() ||
         !options_.rank_case.empty() || !prices_file_.empty();
}

absl::StatusOr<int> FleetVerdict::Print(const Context& context,
                                        const fleet::FleetDigest& fleet) const {
  ASSIGN_OR_RETURN(const v1::FleetReport report, Judge(fleet));
  if (only_bad_) {
    PrintBadNodes(context, report);
  } else {
    context.Show(output::OutputOf(report, groups_first()));
  }
  return FleetExitStatus(report, context.strict, options_.max_age_seconds.has_value());
}

absl::StatusOr<int> FleetVerdict::Print(const Context& context,
                                        std::vector<fleet::HostResult> hosts) const {
  ASSIGN_OR_RETURN(const fleet::FleetDigest fleet, fleet::FleetDigest::Of(std::move(hosts)));
  return Print(context, fleet);
}

Command FleetCompareCommand(const Context& context) {
  const auto verdict = std::make_shared<FleetVerdict>();
  const auto inputs = std::make_shared<std::vector<std::string>>();
  std::vector<Flag> flags = verdict->Flags();
  flags.insert(flags.begin(), {"inputs", "DIR|FILE", "Saved runs", Append(*inputs), true, true});
  flags.push_back(verdict->MaxAgeFlag());
  return {.name = "compare",
          .summary = "Judge each node from saved runs, and rank the groups.",
          .examples = R"(Examples:
  gpuferry fleet compare results --only-bad
  gpuferry fleet compare checks topologies --group-by instance --prices prices.csv)",
          .flags = std::move(flags),
          .action = [&context, verdict, inputs]() -> absl::StatusOr<int> {
            RETURN_IF_ERROR(verdict->Prepare());
            ASSIGN_OR_RETURN(const fleet::FleetDigest fleet, fleet::FleetDigest::Read(*inputs));
            return verdict->Print(context, fleet);
          }};
}

}  // namespace gpuferry
