// A saved run, and all that is made from one.
#include "lib/analysis/compare/compare.h"
#include "lib/analysis/fleet/change.h"
#include "lib/analysis/fleet/fleet.h"
#include "lib/output/fleets/change.h"
#include "lib/output/fleets/fleet.h"
#include "lib/output/html/node_page.h"
#include "lib/output/html/pages.h"
#include "lib/output/html/trace.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/run_text.h"
#include "lib/saved/saved_runs.h"
#include "tests/fuzz/target.h"

namespace gpuferry {
namespace {

void RequireHarmless(const std::string& text) { Require(text.find('\x1b') == std::string::npos); }

void RequireHarmlessPage(const std::string& html) {
  RequireHarmless(html);
  Require(html.find("<script") == std::string::npos);
}

template <typename Message>
void RequireHarmlessBrief(const Message& message) {
  RequireHarmless(
      output::RenderDocument(output::DocumentOf(message, {.details = true}), {}, /*details=*/true));
}

}  // namespace

void Fuzz(const std::string& input) {
  const absl::StatusOr<v1::Run> run = saved::ParseSavedRun(input);
  if (!Accepted(run.status())) return;
  for (const bool details : {false, true})
    RequireHarmless(output::RenderRun(*run, {}, /*plots=*/true, details));
  Accepted(output::ChromeTrace(*run).status());
  if (const auto comparison = compare::Compare(*run, *run, 0.05); Accepted(comparison.status())) {
    RequireHarmlessBrief(*comparison);
    RequireHarmlessPage(output::ComparisonPage(*comparison, *run, *run));
  }
  v1::Run peer = *run;
  peer.set_id("peer");
  const auto fleet =
      fleet::FleetDigest::Of({fleet::HostResult::Of(*run), fleet::HostResult::Of(peer)});
  if (!Accepted(fleet.status())) return;
  output::NodeEvidence evidence;
  if (const auto report = fleet::CompareFleet(*fleet, {}); Accepted(report.status())) {
    RequireHarmlessBrief(*report);
    RequireHarmlessPage(output::FleetPage(*report, /*groups_first=*/true));
    evidence.fleet = *report;
  }
  RequireHarmlessPage(output::NodePage(*run, evidence));
  // A run is never compared with itself.
  fleet::FleetDigest later = *fleet;
  for (fleet::HostDigest& host : later.hosts) host.result.run.mutable_id()->append("-again");
  if (const auto change = fleet::CompareFleets(*fleet, later, 0.025); Accepted(change.status())) {
    RequireHarmlessBrief(*change);
    RequireHarmlessPage(output::FleetChangePage(*change));
  }
}

}  // namespace gpuferry
