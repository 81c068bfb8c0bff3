#include "lib/output/fleets/history.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/causes.h"
#include "lib/model/gpu_list.h"
#include "lib/output/fleets/host_notes.h"
#include "lib/output/runs/comparisons.h"
#include "lib/output/runs/run_text.h"

namespace gpuferry::output {
namespace {

using HistoryRow = v1::FleetHistoryRow;
using Host = std::vector<HistoryRow>;

constexpr size_t kMostBadNodes = 12;

std::string Format(const char* pattern, const google::protobuf::Timestamp& time) {
  return absl::FormatTime(pattern, absl::FromUnixSeconds(time.seconds()), absl::UTCTimeZone());
}
std::string Minute(const google::protobuf::Timestamp& time) {
  return Format("%Y-%m-%d %H:%MZ", time);
}
// Coarse enough for one note to hold for many nodes.
std::string Day(const google::protobuf::Timestamp& time) { return Format("%Y-%m-%d", time); }

std::string CauseInWords(const HistoryRow& row) {
  return std::string(SummaryOf(row.likely_cause()).words);
}

// A node's GPUs that are bad in the same way.
struct Trouble {
  // Of the GPU that has been bad for longest.
  const HistoryRow* row;
  std::set<uint32_t> gpus;
};

std::vector<Trouble> TroublesOf(const Host& host) {
  std::vector<Trouble> troubles;
  for (const HistoryRow& row : host) {
    if (row.standing() != v1::HISTORY_STANDING_BAD) continue;
    if (troubles.empty() || troubles.back().row->verdict() != row.verdict() ||
        troubles.back().row->likely_cause() != row.likely_cause())
      troubles.push_back({&row});
    troubles.back().gpus.insert(row.gpu());
  }
  return troubles;
}

std::string Since(const HistoryRow& row) {
  if (row.has_bad_since_time())
    return Minute(row.bad_since_time()) + (row.maybe_earlier() ? " or earlier" : "");
  return row.has_check_time() ? "after " + Minute(row.check_time()) : "unknown";
}

// Empty if nothing is known.
std::string WhatChanged(const HistoryRow& row) {
  std::string text = ChangesInWords(row);
  if (text.empty()) return "";
  return (row.has_slower_since_time() ? "at " + Minute(row.slower_since_time()) : "then") + ": " +
         text;
}

// A line for each trouble, with what changed under it. Long names turn the table into sentences.
std::string TroubleTable(const std::vector<Trouble>& troubles, const Terminal& terminal) {
  Grid grid{.columns = {{"node"}, {"GPUs"}, {"verdict"}, {"cause"}, {"since"}}};
  for (const auto& [row, gpus] : troubles) {
    grid.rows.push_back({NodeName(*row), GpuRanges(gpus), VerdictCell(row->verdict()),
                         CauseInWords(*row), Since(*row)});
  }
  Terminal endless = terminal;
  endless.width = SIZE_MAX / 2;
  const std::vector<std::string> lines = absl::StrSplit(RenderGrid(grid, endless), '\n');
  const bool fits = std::ranges::all_of(
      lines, [&](const std::string& line) { return DisplayWidth(line) <= terminal.width; });
  std::string text = fits ? lines[0] + "\n" : "";
  for (size_t i = 0; i < troubles.size(); ++i) {
    const HistoryRow& row = *troubles[i].row;
    text +=
        fits ? lines[i + 1] + "\n"
             : terminal.Wrap("  - ",
                             Printable(fmt::format("{} {}: {} ({}) since {}", NodeName(row),
                                                   GpusInWords(troubles[i].gpus), CauseInWords(row),
                                                   grid.rows[i][2].text, Since(row))));
    if (const std::string changes = WhatChanged(row); !changes.empty())
      text += terminal.Wrap("      ", Printable(changes));
  }
  return text;
}

std::string Remedies(const std::vector<Trouble>& troubles, const Terminal& terminal) {
  std::vector<std::pair<std::string_view, std::vector<std::string>>> remedies;
  for (const Trouble& trouble : troubles) {
    const std::string_view remedy = SummaryOf(trouble.row->likely_cause()).remedy;
    auto found =
        std::ranges::find_if(remedies, [&](const auto& each) { return each.first == remedy; });
    if (found == remedies.end()) found = remedies.insert(found, {remedy, {}});
    if (std::ranges::count(found->second, CauseInWords(*trouble.row)) == 0)
      found->second.push_back(CauseInWords(*trouble.row));
  }
  std::string text = "\n" + terminal.Paint(Colour::kBold, "What to do") + "\n";
  for (const auto& [remedy, causes] : remedies)
    text += terminal.Wrap("  - ", fmt::format("{}: {}", absl::StrJoin(causes, ", "), remedy));
  return text;
}

std::string BadNodes(const std::vector<Host>& hosts, const Terminal& terminal, bool details) {
  std::vector<Trouble> all;
  std::vector<Trouble> shown;
  HostNotes rest("Also need action (--details says since when)");
  // The bad hosts come first.
  for (size_t i = 0; i < hosts.size(); ++i) {
    for (const Trouble& trouble : TroublesOf(hosts[i])) {
      all.push_back(trouble);
      if (details || i < kMostBadNodes) {
        shown.push_back(trouble);
        continue;
      }
      for (const uint32_t gpu : trouble.gpus)
        rest.Add(NodeName(*trouble.row), gpu, CauseInWords(*trouble.row));
    }
  }
  if (all.empty()) return "";
  return "\n" + TroubleTable(shown, terminal) + rest.Render(terminal, details) +
         Remedies(all, terminal);
}

struct HistoryNotes {
  HostNotes unknown{"Not known to be good"};
  HostNotes silent{"No answer"};
  HostNotes recovered{"Recovered"};
  HostNotes good{"Passing"};

  void Add(const HistoryRow& row, bool details) {
    const auto when = details ? Minute : Day;
    switch (row.standing()) {
      case v1::HISTORY_STANDING_UNREACHABLE:
        return silent.Add(row, row.message());
      case v1::HISTORY_STANDING_FAILED:
        return unknown.Add(row, row.message());
      case v1::HISTORY_STANDING_UNCHECKED:
        return unknown.Add(row, "no checks");
      case v1::HISTORY_STANDING_OLD:
        return unknown.Add(row, "no recent check; the latest is dated " + when(row.check_time()));
      case v1::HISTORY_STANDING_INCONCLUSIVE:
        return unknown.Add(
            row, fmt::format("{}; {}", CauseInWords(row), SummaryOf(row.likely_cause()).remedy));
      case v1::HISTORY_STANDING_RECOVERED:
        return recovered.Add(row,
                             fmt::format("{} from {}, and passing since {}", CauseInWords(row),
                                         when(row.bad_since_time()), when(row.recovery_time())));
      case v1::HISTORY_STANDING_GOOD:
        return good.Add(row, fmt::format("{}, the latest at {}", Counted(row.checks(), "check"),
                                         Minute(row.check_time())));
      default:
        return;
    }
  }
};

std::vector<Cell> HistoryAnswer(const std::vector<Host>& hosts) {
  std::map<v1::HistoryStanding, size_t> nodes;
  for (const Host& host : hosts) ++nodes[host.front().host_standing()];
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
  for (const auto& [standing, what] : {std::pair(v1::HISTORY_STANDING_UNCHECKED, "unchecked"),
                                       {v1::HISTORY_STANDING_OLD, "with only old checks"},
                                       {v1::HISTORY_STANDING_INCONCLUSIVE, "inconclusive"},
                                       {v1::HISTORY_STANDING_FAILED, "with an error"},
                                       {v1::HISTORY_STANDING_UNREACHABLE, "with no answer"}}) {
    if (nodes[standing] > 0) kinds.push_back(fmt::format("{} {}", nodes[standing], what));
  }
  return {opening, Cell(fmt::format("{} cannot be judged: {}.", unknown, ListInWords(kinds)),
                        Colour::kYellow)};
}

}  // namespace

std::string ChangesInWords(const HistoryRow& row) {
  return absl::StrJoin(row.changes(), "; ", [](std::string* text, const v1::Difference& change) {
    *text += fmt::format("{} {} to {}", change.what(),
                         absl::StrReplaceAll(change.before(), {{" GB/s", ""}}), change.after());
  });
}

std::string RenderFleetHistory(const v1::FleetHistory& fleet, const Terminal& terminal,
                               bool details) {
  const std::vector<Host> hosts = RowsByHost(fleet.rows());
  HistoryNotes notes;
  for (const HistoryRow& row : fleet.rows()) notes.Add(row, details);
  std::string text =
      RenderAnswer(HistoryAnswer(hosts), std::ranges::any_of(fleet.rows(), &HistoryRow::simulated),
                   terminal) +
      BadNodes(hosts, terminal, details);
  for (const HostNotes* list : {&notes.unknown, &notes.silent, &notes.recovered})
    text += list->Render(terminal, details);
  return details ? text + notes.good.Render(terminal, details) : text;
}

}  // namespace gpuferry::output
