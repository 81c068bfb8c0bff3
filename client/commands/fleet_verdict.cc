#include "client/commands/fleet_verdict.h"

#include <absl/time/clock.h>

#include "client/compare/compare.h"
#include "client/compare/fleet.h"
#include "client/compare/saved_runs.h"
#include "client/render/comparisons.h"
#include "common/base/units.h"

namespace gpuferry {
namespace {

ExitStatus ExitStatusOf(const v1::FleetReport& report, bool strict) {
  const auto any = [&](auto test) { return std::ranges::any_of(report.rows(), test); };
  if (any([&](const v1::FleetRow& row) {
        // Wrong data is a failed verdict, but its status is that of a failed run.
        return row.status() != v1::HOST_STATUS_FAILED &&
               (row.outlier() || row.verdict() >= (strict ? v1::VERDICT_WARN : v1::VERDICT_FAIL));
      }))
    return kExitVerdict;
  if (any([](const v1::FleetRow& row) { return row.status() == v1::HOST_STATUS_FAILED; }))
    return kExitRunFailed;
  if (any([](const v1::FleetRow& row) { return row.status() == v1::HOST_STATUS_UNREACHABLE; }))
    return kExitUnreachable;
  return any([](const v1::FleetRow& row) { return row.status() != v1::HOST_STATUS_BUSY; })
             ? kExitFine
             : kExitBusy;
}

}  // namespace

struct FleetVerdict::Options {
  FleetOptions grouping{.threshold = kDefaultThreshold};
};
FleetVerdict::FleetVerdict() : options_(std::make_unique<Options>()) {}
FleetVerdict::~FleetVerdict() = default;
absl::Status FleetVerdict::Prepare() { return absl::OkStatus(); }

absl::StatusOr<int> FleetVerdict::Print(const Context& context,
                                        std::vector<HostResult> hosts) const {
  FleetOptions grouping = options_->grouping;
  grouping.now = absl::ToDoubleSeconds(absl::Now() - absl::UnixEpoch());
  ASSIGN_OR_RETURN(const v1::FleetReport report, CompareFleet(hosts, grouping));
  context.PrintRows(
      report, report.rows(), [&] { return RenderFleet(report, context.out); },
      [](const v1::FleetRow&) { return LeadingColumns(); });
  return ExitStatusOf(report, context.strict);
}

std::vector<Flag> FleetVerdict::Flags() {
  return {
      {"--group-by", "LABEL", "Group by this label of the host or the run, instead of by GPU name",
       Into(options_->grouping.group_label)},
      {"--threshold", "NUMBER", "The least slowdown that makes an outlier (5%)",
       Into(options_->grouping.threshold, ParseShare)}};
}

Command FleetCompareCommand(const Context& context) {
  const auto verdict = std::make_shared<FleetVerdict>();
  const auto inputs = std::make_shared<std::vector<std::string>>();
  std::vector<Flag> flags = verdict->Flags();
  flags.insert(flags.begin(), {"inputs", "DIR|FILE", "Saved runs", Append(*inputs), true, true});
  return {.name = "compare",
          .summary = "Find the outliers among saved runs, and set groups side by side.",
          .flags = std::move(flags),
          .action = [&context, verdict, inputs]() -> absl::StatusOr<int> {
            ASSIGN_OR_RETURN(std::vector<v1::Run> runs, ReadSavedRuns(*inputs));
            return verdict->Print(context, HostResult::OfAll(std::move(runs)));
          }};
}

}  // namespace gpuferry
