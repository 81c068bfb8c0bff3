#include "lib/output/runs/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/model/times.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/node_table.h"

namespace gpuferry::output {
namespace {

// Past the values of Fitness.
enum { kFitWithWarning = v1::Fitness_ARRAYSIZE, kCleared, kNoAnswer };

constexpr std::array kHealthStates = std::to_array<NodeTable::State>({
    {kCleared, "cleared", Colour::kPlain},
    {v1::FITNESS_UNFIT, "unfit", Colour::kRed},
    {v1::FITNESS_UNKNOWN, "unknown"},
    {kNoAnswer, "unknown"},
    {kFitWithWarning, "fit"},
    {v1::FITNESS_FIT, "fit", Colour::kGreen, /*detail=*/true},
});

}  // namespace

Document DocumentOf(const v1::FleetHealth& fleet, const LayoutLimits& limits) {
  NodeTable table(kHealthStates);
  for (const v1::FleetHealthRow& row : fleet.rows()) {
    const std::string node = NodeInWords(row.host(), row.host_name());
    if (row.has_message()) {
      table.Add(kNoAnswer, node, std::nullopt, row.message());
    } else if (!row.cleared().empty()) {
      table.Add(kCleared, node, std::nullopt, CausesByGpu(row.cleared()));
    } else if (!fleet.clearing()) {
      const bool warned = row.fitness() == v1::FITNESS_FIT && row.has_cause();
      std::string note = row.summary();
      // The table has the fitness, with which a summary begins.
      note.erase(0, note.find(' ', note.find(':')) + 1);
      if (row.has_bad_since_time()) note += "; since " + FormatTime(row.bad_since_time());
      table.Add(warned ? int{kFitWithWarning} : int{row.fitness()}, node, std::nullopt, note);
    }
  }
  const std::string all = Counted(fleet.rows_size(), "node");
  const size_t unfit = table.NodesIn(v1::FITNESS_UNFIT);
  const size_t unknown = table.NodesIn(v1::FITNESS_UNKNOWN) + table.NodesIn(kNoAnswer);
  Cell answer(fmt::format("Of {}: {} fit, {} unfit and {} unknown.", all,
                          fleet.rows_size() - unfit - unknown, unfit, unknown),
              unfit > 0     ? Colour::kRed
              : unknown > 0 ? Colour::kYellow
                            : Colour::kGreen);
  if (fleet.clearing()) {
    answer = {fmt::format("Cleared {} of {}{}. A cleared GPU is unknown until its next check.",
                          table.NodesIn(kCleared), all,
                          unknown > 0 ? fmt::format(", and could not clear {}", unknown) : ""),
              unknown > 0 ? Colour::kYellow : Colour::kBold};
  }
  return {std::ranges::any_of(fleet.rows(), &v1::FleetHealthRow::simulated),
          {answer},
          {table.AsSection(limits)}};
}

}  // namespace gpuferry::output
