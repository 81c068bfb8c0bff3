// A saved run, and all that is made from one.
#include "lib/analysis/compare/compare.h"
#include "lib/analysis/fleet/fleet.h"
#include "lib/output/code/cuda_program.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/formats/chrome_trace.h"
#include "lib/output/html/html.h"
#include "lib/output/reports/reports.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/documents.h"
#include "lib/output/text/text.h"
#include "lib/saved/saved_runs.h"
#include "tests/fuzz/target.h"

namespace gpuferry {
namespace {

void RequireHarmless(const std::string& text) { Require(text.find('\x1b') == std::string::npos); }

void RequireHarmlessPage(const output::Document& report) {
  const std::string html = output::RenderHtml(report);
  RequireHarmless(html);
  Require(html.find("<script") == std::string::npos);
}

template <typename Message>
void RequireHarmlessText(const Message& message) {
  for (const bool details : {false, true}) {
    const output::LayoutLimits limits = {.details = details, .plots = true};
    RequireHarmless(output::RenderText(output::DocumentOf(message, limits), {}, details));
  }
}

}  // namespace

void Fuzz(const std::string& input) {
  const absl::StatusOr<v1::Run> run = saved::ParseSavedRun(input);
  if (!Accepted(run.status())) return;
  RequireHarmlessText(*run);
  if (const auto code = output::CudaProgramOf(*run, std::nullopt, std::nullopt);
      Accepted(code.status()))
    RequireHarmless(*code);
  Accepted(output::ChromeTrace(*run).status());
  if (const auto comparison = compare::Compare(*run, *run, 0.05); Accepted(comparison.status())) {
    RequireHarmlessText(*comparison);
    RequireHarmlessPage(output::ReportOf(*comparison, *run, *run));
  }
  v1::Run peer = *run;
  peer.set_id("peer");
  const auto fleet =
      fleet::FleetDigest::Of({fleet::HostResult::Of(*run), fleet::HostResult::Of(peer)});
  if (!Accepted(fleet.status())) return;
  output::NodeEvidence evidence;
  if (const auto report = fleet::CompareFleet(*fleet, {}); Accepted(report.status())) {
    RequireHarmlessText(*report);
    RequireHarmlessPage(output::ReportOf(*report, /*groups_first=*/true));
    evidence.fleet = *report;
  }
  RequireHarmlessPage(output::NodeReportOf(*run, evidence));
  // A run is never compared with itself.
  fleet::FleetDigest later = *fleet;
  for (fleet::HostDigest& host : later.hosts) host.result.run.mutable_id()->append("-again");
  if (const auto change = fleet::CompareFleets(*fleet, later, 0.025); Accepted(change.status())) {
    RequireHarmlessText(*change);
    RequireHarmlessPage(output::ReportOf(*change));
  }
}

}  // namespace gpuferry
