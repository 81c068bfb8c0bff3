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

// Yellow is for those that cannot be judged.
constexpr std::array kHistoryStates = std::to_array<NodeTable::State>({
    {v1::HISTORY_STANDING_BAD, "needs action", Colour::kRed},
    {v1::HISTORY_STANDING_UNCHECKED, "unchecked"},
    {v1::HISTORY_STANDING_OLD, "only old checks"},
    {v1::HISTORY_STANDING_INCONCLUSIVE, "inconclusive"},
    {v1::HISTORY_STANDING_FAILED, "error"},
    {v1::HISTORY_STANDING_UNREACHABLE, "no answer"},
    {v1::HISTORY_STANDING_RECOVERED, "recovered", Colour::kPlain},
    {v1::HISTORY_STANDING_GOOD, "passing", Colour::kGreen, /*detail=*/true},
});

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
    case v1::HISTORY_STANDING_OLD:
      return "the latest is dated " + When(row.check_time(), exact);
    case v1::HISTORY_STANDING_INCONCLUSIVE:
      return row.has_likely_cause()
                 ? fmt::format("{}; {}", cause, SummaryOf(row.likely_cause()).remedy)
                 : "check it again";
    case v1::HISTORY_STANDING_RECOVERED:
      return fmt::format("{} from {}, and passing since {}", cause,
                         When(row.bad_since_time(), exact), When(row.recovery_time(), exact));
    case v1::HISTORY_STANDING_GOOD:
      return fmt::format("{}, the latest at {}", Counted(row.checks(), "check"),
                         When(row.check_time()));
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

std::vector<Cell> HistoryAnswer(const std::vector<std::vector<HistoryRow>>& hosts) {
  std::map<v1::HistoryStanding, size_t> nodes;
  for (const std::vector<HistoryRow>& host : hosts) ++nodes[host.front().host_standing()];
  const size_t bad = nodes[v1::HISTORY_STANDING_BAD];
  const size_t recovered = nodes[v1::HISTORY_STANDING_RECOVERED];
  const size_t passing = nodes[v1::HISTORY_STANDING_GOOD] + recovered;
  const size_t unknown = hosts.size() - bad - passing;
  const std::string all = Counted(hosts.size(), "node");
  std::string first =
      bad > 0 ? fmt::format("{} of {} need{} action.", bad, all, bad == 1 ? "s" : "")
      : hosts.size() == 1
          ? (unknown > 0 ? "The node is not known to need action." : "The node needs no action.")
          : fmt::format("None of {} {} action.", all, unknown > 0 ? "is known to need" : "needs");
  if (passing > 0) {
    first += fmt::format(" {} passed {} latest check", passing, passing == 1 ? "its" : "their");
    first += recovered > 0 ? fmt::format(", {} after a bad spell.", recovered) : ".";
  }
  const Cell opening(first, bad > 0 ? Colour::kRed : Colour::kBold);
  if (unknown == 0) return {opening};

  std::vector<std::string> kinds;
  for (const NodeTable::State& state : kHistoryStates) {
    const size_t count = nodes[static_cast<v1::HistoryStanding>(state.value)];
    if (count > 0 && state.colour == Colour::kYellow)
      kinds.push_back(fmt::format("{} ({})", state.name, count));
  }
  return {opening, Cell(fmt::format("{} cannot be judged: {}.", unknown, ListInWords(kinds)),
                        Colour::kYellow)};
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
      table.Add(row.standing(), row, note);
    }
  }
  return {std::ranges::any_of(fleet.rows(), &HistoryRow::simulated),
          HistoryAnswer(hosts),
          {table.AsSection(limits), Remedies(fleet)}};
}

}  // namespace gpuferry::output
