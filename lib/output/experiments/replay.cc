#include <array>

#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/fixes.h"
#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

constexpr std::array<std::string_view, 5> kMinorReplayFindings = {
    "profile_totals", "profiler_cost", "partial_replay", "other_fix", "assumptions"};

void TabulateReplay(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  if (m.has_phase()) return TabulatePhase("Pinning memory", m, tables);
  const v1::ReplaySpec& spec = run.spec().replay();
  const v1::Profile& profile = m.outside_loop() ? spec.outside_loop() : spec.profile();
  const bool part = profile.partial() || profile.rest_seconds() > 0;
  Pivot& table = tables.Of(m.gpu(),
                           m.outside_loop() ? "Copies from outside the loop"
                           : part           ? "The part that was replayed"
                                            : "Replayed on this GPU",
                           {"program"});
  const Pivot::Label row = {NameOfCase(m), CaseKey(m)};
  table.Put(row, {profile.partial() || m.outside_loop() ? "time" : "time a " + PassOf(profile)},
            TimeCell(m));
  table.Put(row, {"uncertainty"}, Uncertainty(m));
  const auto unchanged = std::ranges::find_if(run.measurements(), [&](const v1::Measurement& each) {
    return each.gpu() == m.gpu() && each.fix() == v1::FIX_NONE && !each.profiled() &&
           each.outside_loop() == m.outside_loop() && IsMeasured(each);
  });
  const bool comparable = IsMeasured(m) && !MissedItsRecording(run, m.gpu()) && !m.profiled() &&
                          unchanged != run.measurements().end();
  Cell speedup = comparable ? SpeedupCell(m, *unchanged) : "";
  if (comparable && IsUpperBound(m.fix(), profile)) speedup.text.insert(0, "up to ");
  table.Put(row, {"speed vs unchanged"}, speedup);
  table.Put(row, {"pinned memory"}, m.has_pinned_bytes() ? FormatBytes(m.pinned_bytes()) : "");
}

}  // namespace

extern const View kReplayView = {.name = v1::EXPERIMENT_REPLAY,
                                 .tabulate = TabulateReplay,
                                 .minor_findings = kMinorReplayFindings};

}  // namespace gpuferry::output
