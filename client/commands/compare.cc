#include "client/commands/compare.h"

#include <filesystem>

#include "client/commands/commands.h"
#include "lib/analysis/compare/compare.h"
#include "lib/analysis/fleet/fleet.h"
#include "lib/analysis/trace/read_trace.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/run.h"

namespace gpuferry {
namespace {

template <typename Message>
ExitStatus StatusOf(const Message& message, bool warnings_count) {
  if (message.regression()) return kExitVerdict;
  if (!message.doubts().empty()) return kExitRunFailed;
  return warnings_count ? kExitVerdict : kExitFine;
}

absl::StatusOr<int> PrintRuns(const Context& context, const BeforeAndAfter& sides) {
  RunSource source(context);
  ASSIGN_OR_RETURN(const v1::Run earlier, source.Load(sides.before));
  ASSIGN_OR_RETURN(const v1::Run later, source.Load(sides.after));
  ASSIGN_OR_RETURN(const v1::Comparison comparison, sides.CompareRuns(earlier, later));
  context.Show(output::OutputOf(comparison));
  return StatusOf(comparison, context.strict && !comparison.new_warnings().empty());
}

absl::StatusOr<int> PrintFolders(const Context& context, const BeforeAndAfter& sides) {
  ASSIGN_OR_RETURN(const v1::FleetChange change, sides.CompareFolders());
  context.Show(output::OutputOf(change));
  // Without a regression, the nodes that are listed are those with a new warning.
  return StatusOf(change, context.strict && !change.nodes().empty());
}

}  // namespace

absl::StatusOr<v1::Comparison> BeforeAndAfter::CompareRuns(const v1::Run& earlier,
                                                           const v1::Run& later) const {
  const bool programs = compare::AreTwoPrograms(earlier, later);
  if (!any_order && !programs && compare::ShareGpu(earlier.environment(), later.environment()) &&
      EndedBefore(later, earlier))
    return compare::RefuseOrder("these GPUs");
  ASSIGN_OR_RETURN(v1::Comparison comparison,
                   (programs ? compare::ComparePrograms : compare::Compare)(
                       earlier, later, threshold.value_or(compare::kDefaultThreshold)));
  if (before != "last") comparison.set_before(CleanUtf8(before));
  if (after != "last") comparison.set_after(CleanUtf8(after));
  return comparison;
}

absl::StatusOr<v1::FleetChange> BeforeAndAfter::CompareFolders() const {
  ASSIGN_OR_RETURN(const fleet::FleetDigest earlier,
                   fleet::FleetDigest::Read({before}, {}, fleet::FleetDigest::Keep::kNewer));
  ASSIGN_OR_RETURN(const fleet::FleetDigest later, fleet::FleetDigest::Read({after}));
  ASSIGN_OR_RETURN(
      v1::FleetChange change,
      fleet::CompareFleets(earlier, later, threshold.value_or(fleet::kDefaultPooledThreshold),
                           any_order));
  change.set_before(CleanUtf8(before));
  change.set_after(CleanUtf8(after));
  return change;
}

Flag AnyOrderFlag(bool& target) {
  return {"--any-order", "", "Compare even if the second run of the same GPUs is the older",
          Into(target)};
}

bool IsFolder(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_directory(path, error) && !trace::IsTrace(path);
}

std::vector<Command> CompareCommands(const Context& context) {
  const auto sides = std::make_shared<BeforeAndAfter>();
  return {
      {.name = "compare",
       .summary =
           "Did a run, a program or a fleet get slower? Exits 1 if so, and 4 if it cannot tell.",
       .examples = R"(Examples:
  gpuferry compare before.json last
  gpuferry compare before.json.gz after.json.gz
  gpuferry compare before/ after/)",
       .flags = {{"before", "RUN|DIR",
                  "A run's id, last, a saved run or trace, or a folder of runs",
                  Into(sides->before), true},
                 {"after", "RUN|DIR", "The same", Into(sides->after), true},
                 {"--threshold", "NUMBER",
                  "The least slowdown that counts (5%, or 2.5% for folders)",
                  Into(sides->threshold, ParseShare)},
                 AnyOrderFlag(sides->any_order)},
       .action = [&context, sides] {
         return IsFolder(sides->before) || IsFolder(sides->after) ? PrintFolders(context, *sides)
                                                                  : PrintRuns(context, *sides);
       }}};
}

}  // namespace gpuferry
