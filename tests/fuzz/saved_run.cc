// A saved run, and all that is made from one.
#include "client/compare/compare.h"
#include "client/compare/fleet.h"
#include "client/compare/fleet_change.h"
#include "client/compare/saved_runs.h"
#include "client/render/comparisons.h"
#include "client/render/fleet.h"
#include "client/render/fleet_change.h"
#include "client/render/run_text.h"
#include "client/report/node_page.h"
#include "client/report/pages.h"
#include "client/report/trace.h"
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
  RequireHarmless(RenderBrief(BriefOf(message, {.details = true}), {}, /*details=*/true));
}

}  // namespace

void Fuzz(const std::string& input) {
  const absl::StatusOr<v1::Run> run = ParseSavedRun(input);
  if (!Accepted(run.status())) return;
  for (const bool details : {false, true})
    RequireHarmless(RenderRun(*run, {}, /*plots=*/true, details));
  Accepted(ChromeTrace(*run).status());
  if (const auto comparison = Compare(*run, *run, 0.05); Accepted(comparison.status())) {
    RequireHarmlessBrief(*comparison);
    RequireHarmlessPage(ComparisonPage(*comparison, *run, *run));
  }
  v1::Run peer = *run;
  peer.set_id("peer");
  const auto fleet = FleetDigest::Of({HostResult::Of(*run), HostResult::Of(peer)});
  if (!Accepted(fleet.status())) return;
  NodeEvidence evidence;
  if (const auto report = CompareFleet(*fleet, {}); Accepted(report.status())) {
    RequireHarmlessBrief(*report);
    RequireHarmlessPage(FleetPage(*report, /*groups_first=*/true));
    evidence.fleet = *report;
  }
  RequireHarmlessPage(NodePage(*run, evidence));
  // A run is never compared with itself.
  FleetDigest later = *fleet;
  for (HostDigest& host : later.hosts) host.result.run.mutable_id()->append("-again");
  if (const auto change = CompareFleets(*fleet, later, 0.025); Accepted(change.status())) {
    RequireHarmlessBrief(*change);
    RequireHarmlessPage(FleetChangePage(*change));
  }
}

}  // namespace gpuferry
