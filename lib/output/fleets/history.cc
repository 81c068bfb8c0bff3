#include <absl/time/time.h>

#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/model/causes.h"
#include "lib/model/names.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/node_table.h"
#include "lib/output/runs/health.h"

namespace gpuferry::output {
namespace {

using HistoryRow = v1::FleetHistoryRow;

// Past the values of Fitness.
enum { kNeedsAction = v1::Fitness_ARRAYSIZE, kNothingToSay };

constexpr std::array kHistoryStates = std::to_array<NodeTable::State>({
    {kNeedsAction, "needs action", Colour::kRed},
    {v1::FITNESS_UNKNOWN, "unknown"},
    {v1::FITNESS_FIT, "fit", Colour::kPlain},
    {kNothingToSay, "fit", Colour::kGreen, /*detail=*/true},
});

int StateOf(const HistoryRow& row) {
  if (row.standing() == v1::HISTORY_STANDING_BAD) return kNeedsAction;
  if (row.fitness() != v1::FITNESS_FIT || row.standing() == v1::HISTORY_STANDING_OLD)
    return v1::FITNESS_UNKNOWN;
  return row.standing() == v1::HISTORY_STANDING_GOOD ? int{kNothingToSay} : int{v1::FITNESS_FIT};
}

// A day is coarse enough for one note to hold for many nodes.
std::string When(const google::protobuf::Timestamp& time, bool exact = true) {
  return absl::FormatTime(exact ? "%Y-%m-%d %H:%MZ" : "%Y-%m-%d",
                          absl::FromUnixSeconds(time.seconds()), absl::UTCTimeZone());
}

std::string SinceWhen(const HistoryRow& row) {
  std::string text = " since " + When(row.bad_since_time());
  if (row.changes().empty()) return text;
  return fmt::format("{}; what changed{}: {}", text,
                     row.has_slower_since_time() ? " at " + When(row.slower_since_time()) : "",
                     ChangesInWords(row.changes()));
}

std::string NoteOn(const HistoryRow& row, bool exact) {
  const std::string_view cause = SummaryOf(row.likely_cause()).words;
  switch (row.standing()) {
    case v1::HISTORY_STANDING_BAD:
      return fmt::format("{}: {}", NameOf(row.fitness()), cause);
    case v1::HISTORY_STANDING_UNCHECKED:
      return "it awaits a check";
    case v1::HISTORY_STANDING_OLD:
    case v1::HISTORY_STANDING_GOOD:
      return "its latest check is dated " + When(row.check_time(), exact);
    case v1::HISTORY_STANDING_INCONCLUSIVE:
      return row.has_likely_cause()
                 ? fmt::format("{}; {}", cause, SummaryOf(row.likely_cause()).remedy)
                 : "other work spoiled its latest check";
    case v1::HISTORY_STANDING_RECOVERED:
      return fmt::format("{} from {}, and passing since {}", cause,
                         When(row.bad_since_time(), exact), When(row.recovery_time(), exact));
    default:
      return row.message();
  }
}

Section Remedies(const v1::FleetHistory& fleet) {
  Section section{"What to do"};
  std::set<std::string> said;
  for (const HistoryRow& row : fleet.rows()) {
    v1::GpuHealth gpu;
    gpu.set_fitness(row.fitness());
    gpu.set_cause(row.likely_cause());
    gpu.set_suspect_setting(row.suspect_setting());
    const std::string note = fmt::format("{}: {}", SummaryOf(gpu.cause()).words, RemedyFor(gpu));
    if (row.standing() == v1::HISTORY_STANDING_BAD && said.insert(note).second)
      section.notes.emplace_back(note);
  }
  return section;
}

Cell HistoryAnswer(const std::vector<std::vector<HistoryRow>>& hosts) {
  std::map<int, size_t> nodes;
  for (const std::vector<HistoryRow>& host : hosts) {
    const bool unknown = std::ranges::count(host, v1::FITNESS_UNKNOWN, StateOf) > 0;
    ++nodes[StateOf(host.front()) == kNeedsAction ? int{kNeedsAction}
            : unknown                             ? v1::FITNESS_UNKNOWN
                                                  : v1::FITNESS_FIT];
  }
  const size_t bad = nodes[kNeedsAction];
  const size_t unknown = nodes[v1::FITNESS_UNKNOWN];
  return {
      fmt::format("Of {}: {} need{} action, {} fit and {} unknown.", Counted(hosts.size(), "node"),
                  bad, bad == 1 ? "s" : "", nodes[v1::FITNESS_FIT], unknown),
      bad > 0       ? Colour::kRed
      : unknown > 0 ? Colour::kYellow
                    : Colour::kGreen};
}

}  // namespace

Document DocumentOf(const v1::FleetHistory& fleet, const LayoutLimits& limits) {
  // The bad hosts come first. Past these, they share a row for each cause.
  constexpr size_t kMostInFull = 12;
  const std::vector<std::vector<HistoryRow>> hosts = RowsByHost(fleet.rows());
  NodeTable table(kHistoryStates);
  for (size_t i = 0; i < hosts.size(); ++i) {
    // GPUs with one cause share the story of the one that has been bad for longest.
    std::map<std::string, std::string> stories;
    for (const HistoryRow& row : hosts[i]) {
      std::string note = NoteOn(row, limits.details);
      if (row.standing() == v1::HISTORY_STANDING_BAD && i < limits.Most(kMostInFull))
        note += stories.try_emplace(note, SinceWhen(row)).first->second;
      table.Add(StateOf(row), row, note);
    }
  }
  return {std::ranges::any_of(fleet.rows(), &HistoryRow::simulated),
          {HistoryAnswer(hosts)},
          {table.AsSection(limits), Remedies(fleet)}};
}

}  // namespace gpuferry::output
