
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "lib/analysis/fleet/members.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/gpu_list.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/groups.h"
#include "lib/output/runs/run_summary.h"

namespace gpuferry::output {
namespace {

constexpr size_t kMostNodes = 50;
constexpr size_t kMostAsides = 5;
// For so few nodes there is room for the whole story.
constexpr size_t kMostExplained = 3;

using Nodes = std::vector<const v1::FleetNode*>;

Nodes NodesIn(const v1::FleetReport& report, v1::NodeState state) {
  Nodes nodes;
  for (const v1::FleetNode& node : report.nodes()) {
    if (node.state() == state) nodes.push_back(&node);
  }
  return nodes;
}

std::string NodeOf(const v1::FleetNode& node) { return NodeInWords(node.name(), node.host_name()); }

std::set<uint32_t> GpusOf(const v1::FleetNode& node) {
  return {node.gpus().begin(), node.gpus().end()};
}

std::string Share(double speed) { return fmt::format("{:.0f}%", speed * 100); }

std::string Ago(double seconds) {
  if (seconds < 120) return "just now";
  if (seconds < 7200) return fmt::format("{:.0f} min ago", seconds / 60);
  return seconds < 172800 ? fmt::format("{:.0f} h ago", seconds / 3600)
                          : fmt::format("{:.0f} d ago", seconds / 86400);
}

std::string Since(const v1::FleetNode& node) {
  return node.has_bad_seconds() ? Ago(node.bad_seconds()) : "unknown";
}

// With a long heading on two lines.
size_t WidthOf(const Grid& grid) {
  constexpr size_t kWidestHeading = 9;
  size_t total = 0;
  for (size_t column = 0; column < grid.columns.size(); ++column) {
    size_t width = 0;
    for (const std::vector<Cell>& row : grid.rows)
      width = std::max(width, TextWidth(Printable(row[column].text)));
    if (width > 0)
      total += 2 + std::max(width, std::min(grid.columns[column].heading.size(), kWidestHeading));
  }
  return total;
}

Section ActionList(const Nodes& nodes, const LayoutLimits& limits) {
  Section list{.table = {.columns = {{"node"},
                                     {"GPUs"},
                                     {"cause"},
                                     {"of peers' speed", Align::kRight},
                                     {"since"},
                                     {"what to do"}}}};
  constexpr size_t kSpeedColumn = 3;
  std::vector<std::string> sentences;
  for (const v1::FleetNode* node : nodes) {
    const std::string cause =
        node->cause() +
        (node->other_causes().empty() ? "" : fmt::format(" +{}", node->other_causes_size()));
    list.table.rows.push_back(
        {NodeOf(*node), GpuRanges(GpusOf(*node)),
         Cell(cause, node->verdict() == v1::VERDICT_WARN && !node->has_fitness() ? Colour::kYellow
                                                                                 : Colour::kRed),
         node->outlier() && node->has_relative_speed() ? Share(node->relative_speed()) : "",
         Since(*node), node->action()});
    sentences.push_back(fmt::format("{}{}: {}, since {}; {}", NodeOf(*node),
                                    node->gpus().empty() ? "" : ", " + GpusInWords(GpusOf(*node)),
                                    cause, Since(*node), node->action()));
  }
  Shorten(limits.Most(kMostNodes), list);
  if (WidthOf(list.table) > limits.width) {
    for (std::vector<Cell>& row : list.table.rows) row[kSpeedColumn] = "";
  }
  if (WidthOf(list.table) <= limits.width) return list;
  // A table would have to break up the names.
  list = {.notes = {sentences.begin(), sentences.end()}};
  Shorten(limits.Most(kMostNodes), list);
  return list;
}

Section Evidence(const Nodes& nodes) {
  Section section{"Evidence"};
  for (const v1::FleetNode* node : nodes) {
    std::string& note = section.notes.emplace_back(node->name() + ": " + node->message()).text;
    if (!node->other_causes().empty()) {
      note += fmt::format(" On its other GPUs: {}.",
                          ListInWords({node->other_causes().begin(), node->other_causes().end()}));
    }
  }
  return section;
}

// Nodes that have the same trouble share a line.
Section UnknownList(const Nodes& nodes, const LayoutLimits& limits) {
  struct Trouble {
    const v1::FleetNode* first;
    std::vector<std::string> names;
  };
  const auto has_error = [](const v1::FleetNode& node) {
    return node.status() == v1::HOST_STATUS_FAILED || node.status() == v1::HOST_STATUS_UNREACHABLE;
  };
  std::vector<Trouble> troubles;
  std::map<std::string, size_t> places;
  for (const v1::FleetNode* node : nodes) {
    const std::string& key = has_error(*node) ? node->message() : node->cause();
    const auto [place, added] = places.try_emplace(key, troubles.size());
    if (added) troubles.push_back({node});
    std::string& name = troubles[place->second].names.emplace_back(NodeOf(*node));
    if (node->cause() == fleet::kStaleCause) {
      name += node->has_age_seconds() ? " from " + Ago(node->age_seconds()) : " of unknown age";
    } else if (!node->gpus().empty()) {
      name += " " + GpusInWords(GpusOf(*node));
    }
  }
  Section section{"No verdict, for or against"};
  for (const auto& [node, names] : troubles) {
    std::string& note = section.notes
                            .emplace_back(fmt::format("{}: {}", node->cause(),
                                                      SomeInWords(names, limits.Most(kMostAsides))))
                            .text;
    if (has_error(*node)) note += ": " + node->message();
    if (node->has_fault()) note += " (fault: " + DescribeFault(node->fault()) + ")";
    if (node->has_action()) note += "; " + node->action();
    if (node->status() == v1::HOST_STATUS_BUSY)
      note += "; fleet check --max-age takes a stored check instead, if there is one";
  }
  Shorten(limits.Most(2 * kMostAsides), section);
  return section;
}

Section SlowerList(const Nodes& nodes, const LayoutLimits& limits) {
  Section section{"Only slower than their peers, which is no reason to drain them",
                  {.columns = {{"node"}, {"GPUs"}, {"of peers' speed", Align::kRight}, {"why"}}}};
  for (const v1::FleetNode* node : nodes) {
    section.table.rows.push_back(
        {NodeOf(*node), GpuRanges(GpusOf(*node)), Share(node->relative_speed()),
         node->cause() + (node->has_action() ? "; " + node->action() : "")});
  }
  Shorten(limits.Most(kMostAsides), section);
  return section;
}

Section EveryGpu(const v1::FleetReport& report) {
  Section section{"Every GPU, worst first",
                  {.columns = {{"node"},
                               {"GPU", Align::kRight},
                               {"group"},
                               {"state"},
                               {"GB/s", Align::kRight},
                               {"of peers' speed", Align::kRight},
                               {"in case"},
                               {"measured"}}}};
  if (!report.headline_case().empty()) section.heading += "; GB/s is " + report.headline_case();
  for (const v1::FleetRow& row : report.rows()) {
    const bool old = row.status() == v1::HOST_STATUS_STORED || row.age_seconds() >= 120;
    section.table.rows.push_back(
        {row.node(), row.has_gpu() ? std::to_string(row.gpu()) : "", row.group(), StateCell(row),
         row.has_bytes_per_second() ? FormatNumber(row.bytes_per_second() / 1e9) : "",
         row.has_relative_speed() ? Share(row.relative_speed()) : "",
         row.worst_case() == report.headline_case() ? "" : row.worst_case(),
         old ? FormatSeconds(std::max(1.0, row.age_seconds())) + " ago" : ""});
  }
  return section;
}

Section Caveats(const v1::FleetReport& report) {
  Section section;
  std::vector<std::string> small;
  for (const v1::GroupCase& summary : report.cases()) {
    if (summary.name() == report.headline_case() && summary.gpus() < fleet::kFewestForOutliers) {
      small.push_back(summary.group() == summary.model()
                          ? summary.group()
                          : fmt::format("{} ({})", summary.group(), summary.model()));
    }
  }
  if (!small.empty()) {
    section.notes.emplace_back(
        fmt::format("Finding outliers takes {} GPUs, and there are fewer of {}.",
                    fleet::kFewestForOutliers, SomeInWords(small, kMostAsides)));
  }
  if (report.repeated_runs() > 0) {
    section.notes.emplace_back(
        fmt::format("Left out: {} of the same GPUs as a worse one, since a machine counts once. To "
                    "see what changed between two folders, use 'gpuferry compare BEFORE AFTER'.",
                    Counted(report.repeated_runs(), "run")));
  }
  std::set<std::string_view> stored;
  double oldest = 0;
  double newest = INFINITY;
  for (const v1::FleetRow& row : report.rows()) {
    if (row.has_age_seconds()) newest = std::min(newest, row.age_seconds());
    if (row.status() != v1::HOST_STATUS_STORED) continue;
    stored.insert(row.node());
    oldest = std::max(oldest, row.age_seconds());
  }
  if (!stored.empty()) {
    section.notes.emplace_back(
        fmt::format("Stored checks, up to {} old, stand in for the busy GPUs of {}.",
                    FormatSeconds(std::max(1.0, oldest)), Counted(stored.size(), "node")));
  } else if (newest >= 3600 && std::isfinite(newest)) {
    section.notes.emplace_back("The newest of these results is from " + Ago(newest) + ".");
  }
  return section;
}

}  // namespace

Cell StateCell(const v1::FleetRow& row) {
  if (row.has_fitness()) return {"unfit: " + row.cause(), Colour::kRed};
  if (row.state() == v1::NODE_STATE_FINE)
    return {row.has_verdict() ? "pass" : "fine", Colour::kGreen};
  if (row.state() == v1::NODE_STATE_SLOWER_THAN_PEERS) return {"slower: " + row.cause()};
  if (row.state() == v1::NODE_STATE_UNKNOWN) return {"no verdict: " + row.cause(), Colour::kYellow};
  return row.verdict() == v1::VERDICT_WARN ? Cell("warn: " + row.cause(), Colour::kYellow)
                                           : Cell("fail: " + row.cause(), Colour::kRed);
}

Cell NodesAnswer(const v1::FleetReport& report) {
  const size_t all = report.nodes_size();
  const size_t bad = NodesIn(report, v1::NODE_STATE_NEEDS_ACTION).size();
  const size_t unknown = NodesIn(report, v1::NODE_STATE_UNKNOWN).size();
  const size_t slower = NodesIn(report, v1::NODE_STATE_SLOWER_THAN_PEERS).size();
  if (unknown == all) {
    return {all == 1 ? "The node gave no verdict."
                     : fmt::format("None of {} nodes gave a verdict.", all),
            Colour::kYellow};
  }
  std::string text =
      bad > 0
          ? fmt::format("{} of {} need{} action", bad, Counted(all, "node"), bad == 1 ? "s" : "")
      : unknown > 0
          ? fmt::format("None of the {} judged needs action", Counted(all - unknown, "node"))
      : all == 1 ? "The node needs no action"
                 : fmt::format("None of {} nodes needs action", all);
  std::vector<std::string> others;
  if (unknown > 0) others.push_back(fmt::format("{} more gave no verdict", unknown));
  if (slower > 0) {
    others.push_back(fmt::format("{} only slower than {} peers",
                                 slower == 1 ? "1 is" : fmt::format("{} are", slower),
                                 slower == 1 ? "its" : "their"));
  }
  if (bad == 0 && std::ranges::any_of(report.nodes(), [](const v1::FleetNode& node) {
        return !node.has_verdict() && node.state() != v1::NODE_STATE_UNKNOWN;
      }))
    text += ", as far as runs without a check can show";
  return {text + (others.empty() ? "" : "; " + ListInWords(others)) + ".", bad > 0 ? Colour::kRed
                                                                           : unknown > 0
                                                                               ? Colour::kYellow
                                                                               : Colour::kGreen};
}

Document DocumentOf(const v1::FleetReport& report, const LayoutLimits& limits, bool groups_first) {
  Document document{.simulated = report.simulated(), .left_out = {"every GPU and case"}};
  const Nodes bad = NodesIn(report, v1::NODE_STATE_NEEDS_ACTION);
  const std::vector<Cell> winners = RankingAnswers(report, groups_first ? 3 : 0);
  const std::vector<Section> rankings = RankingSections(report, limits, groups_first);
  const Cell slow_groups = SlowGroupsAnswer(report);
  if (!slow_groups.text.empty()) document.answer.push_back(slow_groups);
  document.answer.insert(document.answer.end(), winners.begin(), winners.end());
  Section action = ActionList(bad, limits);
  if (winners.empty()) {
    document.answer.insert(bad.empty() ? document.answer.end() : document.answer.begin(),
                           NodesAnswer(report));
    document.sections = {action};
  } else {
    document.answer.push_back(NodesAnswer(report));
    document.sections = rankings;
    action.heading = "Nodes that need action";
    document.sections.push_back(action);
  }
  document.sections.emplace_back(Evidence(bad)).detail = bad.size() > kMostExplained;
  document.sections.push_back(UnknownList(NodesIn(report, v1::NODE_STATE_UNKNOWN), limits));
  if (winners.empty())
    document.sections.insert(document.sections.end(), rankings.begin(), rankings.end());
  document.sections.push_back(
      SlowerList(NodesIn(report, v1::NODE_STATE_SLOWER_THAN_PEERS), limits));
  document.sections.push_back(Caveats(report));
  if (!limits.details) return document;
  document.AddDetail(EveryCase(report));
  document.AddDetail(EveryGpu(report));
  return document;
}

}  // namespace gpuferry::output
