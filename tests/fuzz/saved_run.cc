// A saved run, and all that is made from one.
#include "client/compare/compare.h"
#include "client/compare/fleet.h"
#include "client/compare/saved_runs.h"
#include "client/render/comparisons.h"
#include "client/render/run_text.h"
#include "client/report/pages.h"
#include "client/report/run_page.h"
#include "client/report/trace.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  const absl::StatusOr<v1::Run> run = ParseSavedRun(input);
  if (!Accepted(run.status())) return;
  const auto is_harmless = [](const std::string& text) {
    return text.find('\x1b') == std::string::npos;
  };
  Require(is_harmless(RenderRun(*run, {}, /*plots=*/true)));
  Require(RunPage(*run).find("<script") == std::string::npos);
  Accepted(ChromeTrace(*run).status());
  if (const auto comparison = Compare(*run, *run, 0.05); Accepted(comparison.status())) {
    Require(is_harmless(RenderComparison(*comparison, {})));
    Require(is_harmless(ComparisonPage(*comparison, *run, *run)));
  }
  if (const auto fleet = CompareFleet({HostResult::Of(*run)}, {}); Accepted(fleet.status()))
    Require(is_harmless(RenderFleet(*fleet, {}) + FleetPage(*fleet)));
}

}  // namespace gpuferry
