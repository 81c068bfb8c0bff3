#include <array>

#include "client/experiments/shared_tables.h"
#include "client/experiments/view.h"
#include "common/base/units.h"
#include "common/model/cases.h"
#include "common/model/fixes.h"

namespace gpuferry {
namespace {

constexpr std::array kFlags = std::to_array<FieldFlag>({
    {v1::ReplaySpec::kFrameworkFieldNumber, kFrameworkFlag},
    {v1::ReplaySpec::kProfileFieldNumber,
     {"--trace", ValueKind::kTrace, "A trace of your program, as diagnose reads", "",
      /*required=*/true}},
    {v1::ReplaySpec::kWhatIfFieldNumber,
     {"--what-if", ValueKind::kName, "The trace is from another machine: try this one's link",
      "true"}},
});

constexpr std::array<std::string_view, 3> kMinorFindings = {"profile_totals", "other_fix",
                                                            "assumptions"};

void Tabulate(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  if (m.has_phase()) return TabulatePhase("Pinning memory", m, tables);
  Pivot& table =
      tables.Of(m.gpu(),
                run.spec().replay().profile().rest_seconds() > 0 ? "The part that was replayed"
                                                                 : "Replayed on this GPU",
                {"program"});
  const Pivot::Label row = {NameOfCase(m), CaseKey(m)};
  table.Put(row, {"time a " + PassOf(run.spec().replay().profile())}, TimeCell(m));
  table.Put(row, {"uncertainty"}, Uncertainty(m));
  const auto unchanged = std::ranges::find_if(run.measurements(), [&](const v1::Measurement& each) {
    return each.gpu() == m.gpu() && IsUnchanged(each) && IsMeasured(each);
  });
  const bool comparable = IsMeasured(m) && !MissedItsRecording(run, m.gpu()) && !m.profiled() &&
                          unchanged != run.measurements().end();
  table.Put(row, {"speed vs unchanged"},
            comparable ? fmt::format("{}{:.2f}x", IsUpperBound(m.fix()) ? "up to " : "",
                                     unchanged->median_seconds() / m.median_seconds())
                       : "");
  table.Put(row, {"pinned memory"}, m.has_pinned_bytes() ? FormatBytes(m.pinned_bytes()) : "");
}

}  // namespace

extern const View kReplayView = {.name = v1::EXPERIMENT_REPLAY,
                                 .flags = kFlags,
                                 .tabulate = Tabulate,
                                 .minor_findings = kMinorFindings};

}  // namespace gpuferry
