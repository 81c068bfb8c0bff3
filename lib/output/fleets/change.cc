#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/base/text.h"
#include "lib/model/causes.h"
#include "lib/model/gpu_list.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/runs/comparisons.h"

namespace gpuferry::output {
namespace {

constexpr size_t kMostGroupRows = 16;
constexpr size_t kMostChangedNodes = 20;
constexpr size_t kMostChangeNotes = 5;

using Rows = google::protobuf::RepeatedPtrField<v1::ChangeRow>;

// The loss in units of its own uncertainty.
double Clarity(const v1::ChangeRow& row) {
  return -std::log1p(row.change()) / (std::log1p(row.change_high()) - std::log1p(row.change()));
}

bool IsLoss(const v1::ChangeRow& row) {
  return row.regression() || row.outcome() == v1::OUTCOME_INCONCLUSIVE;
}

bool SaysMore(const v1::ChangeRow& loss, const v1::ChangeRow& headline, double threshold) {
  return !headline.regression() &&
         (loss.outcome() != headline.outcome() || loss.change() <= headline.change() - threshold);
}

std::string NodeOf(const v1::ChangeRow& row) { return NodeInWords(row.node(), row.host_name()); }

// The group that explains a loss best has it most clearly: any other is a part of it, or is
// diluted.
const v1::ChangeRow* ClearestLoss(const v1::FleetChange& change) {
  const auto merit = [&](const v1::ChangeRow& row) {
    return std::pair(row.name() == change.headline_case(), Clarity(row));
  };
  const v1::ChangeRow* clearest = nullptr;
  for (const v1::ChangeRow& row : change.groups()) {
    if (row.regression() && row.hosts() > 1 &&
        (clearest == nullptr || merit(*clearest) < merit(row)))
      clearest = &row;
  }
  return clearest;
}

Cell NoRegression(const v1::FleetChange& change) {
  std::string text = fmt::format("No regression on {} with {}", Counted(change.hosts(), "host"),
                                 Counted(change.gpus(), "GPU"));
  const auto whole =
      std::ranges::find(change.groups(), change.headline_case(), &v1::ChangeRow::name);
  if (whole == change.groups().end()) return {text + ".", Colour::kGreen};
  return {text + fmt::format(": {} changed by {} ({} to {}).", whole->name(),
                             SignedPercent(whole->change()), SignedPercent(whole->change_low()),
                             SignedPercent(whole->change_high())),
          Colour::kGreen};
}

// Empty unless some pool has lost the threshold more than the answer says already.
std::string LargestDrop(const v1::FleetChange& change, const v1::ChangeRow* loss) {
  double named = loss == nullptr ? 0 : loss->change();
  for (const v1::ChangeRow& row : change.groups()) {
    if (row.outcome() == v1::OUTCOME_INCONCLUSIVE && change.has_hosts_to_settle())
      named = std::min(named, row.change());
  }
  const auto largest = std::ranges::min_element(change.groups(), {}, &v1::ChangeRow::change);
  if (largest == change.groups().end() || largest->change() > named - change.threshold()) return "";
  return fmt::format("The largest drop is {:.1f}% in {} on {}{}.", -100 * largest->change(),
                     largest->name(), Counted(largest->hosts(), "host"),
                     largest->regression() ? "" : ", which could be noise");
}

std::vector<Cell> AnswerOf(const v1::FleetChange& change) {
  std::vector<Cell> answer;
  const v1::ChangeRow* loss = ClearestLoss(change);
  if (loss != nullptr) {
    answer.emplace_back(
        fmt::format(
            "Regression: {} of {} lost {:.1f}% in {}{}.", loss->hosts(),
            Counted(change.hosts(), "host"), -100 * loss->change(), loss->name(),
            loss->has_model() || loss->has_changed() ? " (" + GroupInWords(*loss) + ")" : ""),
        Colour::kRed);
  }
  const auto own = std::ranges::count_if(
      change.nodes(), [](const v1::ChangeRow& row) { return row.regression() && !row.shared(); });
  if (own > 0) {
    answer.emplace_back(fmt::format("Regression: {} got worse on {} own.", Counted(own, "node"),
                                    own == 1 ? "its" : "their"),
                        Colour::kRed);
  }
  if (answer.empty() && change.regression())
    answer.emplace_back("Regression: a host is slower than it was.", Colour::kRed);
  std::ranges::move(DoubtsOf(change), std::back_inserter(answer));
  if (answer.empty()) answer.push_back(NoRegression(change));
  if (const std::string drop = LargestDrop(change, loss); !drop.empty()) answer.emplace_back(drop);

  std::vector<std::string> rest;
  if (const auto warned = std::ranges::count_if(change.nodes(), [](const v1::ChangeRow& row) {
        return !row.regression() && row.has_verdict();
      }))
    rest.push_back(Counted(warned, "node") + " got a new warning");
  if (!change.repaired().empty())
    rest.push_back(Counted(change.repaired_size(), "GPU") + " got repaired");
  if (!change.went().empty()) rest.push_back(Counted(change.went_size(), "GPU") + " went");
  if (!change.came().empty()) rest.push_back(Counted(change.came_size(), "GPU") + " came");
  if (!change.not_compared().empty() && change.doubts().empty())
    rest.push_back(Counted(change.not_compared_size(), "node") + " could not be compared in full");
  if (!rest.empty()) answer.emplace_back(ListInWords(rest) + ".");
  return answer;
}

Section GroupTable(const v1::FleetChange& change, const std::vector<const v1::ChangeRow*>& rows) {
  Section section{.table = {.columns = {{"model"},
                                        {"what changed"},
                                        {"case"},
                                        {"hosts", Align::kRight},
                                        {"change in speed", Align::kRight},
                                        {"could be", Align::kRight},
                                        {"outcome"}}}};
  const bool one_case = std::ranges::all_of(
      rows, [&](const v1::ChangeRow* row) { return row->name() == change.headline_case(); });
  section.heading = fmt::format("{} against {}{}", change.after(), change.before(),
                                one_case ? ": " + change.headline_case() : "");
  for (const v1::ChangeRow* row : rows) {
    section.table.rows.push_back(
        {row->has_model() ? row->model() : "all", row->has_changed() ? row->changed() : "any",
         one_case ? "" : row->name(),
         row->has_far_hosts() ? fmt::format("{}/{}", row->hosts(), row->hosts() + row->far_hosts())
                              : std::to_string(row->hosts()),
         SignedPercent(row->change()),
         fmt::format("{:+.1f} to {}", 100 * row->change_low(), SignedPercent(row->change_high())),
         OutcomeCell(row->outcome(), row->change(), change.threshold())});
  }
  return section;
}

Section WorseNodes(const v1::FleetChange& change, bool shared) {
  const bool unproven =
      std::ranges::count(change.nodes(), v1::OUTCOME_INCONCLUSIVE, &v1::ChangeRow::outcome) > 0;
  Section section{shared     ? "Nodes that show their group's loss alone"
                  : unproven ? "Nodes that got worse on their own, or may have"
                             : "Nodes that got worse on their own",
                  {.columns = {{"node"},
                               {"GPUs"},
                               {"change in speed", Align::kRight},
                               {"in case"},
                               {"new verdict"},
                               {"what changed"}}}};
  for (const v1::ChangeRow& row : change.nodes()) {
    if (row.shared() != shared) continue;
    section.table.rows.push_back(
        {NodeOf(row), row.gpus(), row.has_change() ? SignedPercent(row.change()) : "",
         row.name() == change.headline_case() ? "" : row.name(),
         Cell(row.has_likely_cause() ? std::string(SummaryOf(row.likely_cause()).words)
              : row.regression()     ? ""
                                     : "not enough to tell",
              row.regression() ? Colour::kRed : Colour::kYellow),
         row.changed()});
  }
  return section;
}

// A line for each node.
Section Moved(const std::string& heading, const Rows& rows, const LayoutLimits& limits) {
  std::vector<std::vector<const v1::ChangeRow*>> nodes;
  std::map<std::string_view, size_t> places;
  for (const v1::ChangeRow& row : rows) {
    const auto [place, added] = places.try_emplace(row.node(), nodes.size());
    (added ? nodes.emplace_back() : nodes[place->second]).push_back(&row);
  }
  Section section{heading};
  for (const std::vector<const v1::ChangeRow*>& gpus : nodes) {
    std::set<uint32_t> numbers;
    std::vector<std::string> facts = {gpus[0]->model()};
    for (const v1::ChangeRow* gpu : gpus) {
      if (uint32_t number = 0; absl::SimpleAtoi(gpu->gpus(), &number)) numbers.insert(number);
      if (gpu->has_gpu_uuid() && (gpus.size() == 1 || limits.details))
        facts.push_back(gpu->gpu_uuid());
    }
    section.notes.emplace_back(fmt::format("{}, {}: {}", NodeOf(*gpus[0]), GpusInWords(numbers),
                                           absl::StrJoin(facts, ", ")));
  }
  Shorten(limits.Most(kMostChangeNotes), section);
  return section;
}

Section Messages(const std::string& heading, const Rows& rows) {
  Section section{heading};
  for (const v1::ChangeRow& row : rows) {
    if (row.has_message()) section.notes.emplace_back(NodeOf(row) + ": " + row.message());
  }
  return section;
}

}  // namespace

std::vector<const v1::ChangeRow*> MainRows(const v1::FleetChange& change) {
  std::vector<std::vector<const v1::ChangeRow*>> groups;
  for (auto first = change.groups().begin(); first != change.groups().end();) {
    const v1::ChangeRow* headline = nullptr;
    const v1::ChangeRow* loss = nullptr;
    auto row = first;
    for (; row != change.groups().end() && row->model() == first->model() &&
           row->changed() == first->changed();
         ++row) {
      if (row->name() == change.headline_case()) headline = &*row;
      if (IsLoss(*row) && (loss == nullptr || Clarity(*loss) < Clarity(*row))) loss = &*row;
    }
    std::vector<const v1::ChangeRow*>& shown = groups.emplace_back();
    if (loss != nullptr && (headline == nullptr || SaysMore(*loss, *headline, change.threshold())))
      shown.push_back(loss);
    if (headline != nullptr || shown.empty())
      shown.push_back(headline == nullptr ? &*first : headline);
    first = row;
  }
  std::ranges::stable_sort(groups, {}, [](const auto& rows) {
    return std::pair(!rows[0]->regression(), !IsLoss(*rows[0]));
  });
  std::vector<const v1::ChangeRow*> rows;
  // Without their far hosts, a group and a part of it can be the same. The part says more.
  std::map<std::tuple<uint32_t, double, std::string_view, std::string_view>, size_t> wholes;
  for (const auto& group : groups) {
    for (const v1::ChangeRow* row : group) {
      const decltype(wholes)::key_type key(row->hosts(), row->change(), row->name(), row->model());
      const auto whole = wholes.extract(key);
      const size_t place = whole ? whole.mapped() : rows.size();
      (whole ? rows[place] : rows.emplace_back()) = row;
      if (!row->has_changed()) wholes.emplace(key, place);
    }
  }
  return rows;
}

std::string GroupInWords(const v1::ChangeRow& row) {
  const std::string changed = row.changed() == "nothing" ? "nothing changed" : row.changed();
  if (!row.has_model()) return row.has_changed() ? changed : "all hosts";
  return row.has_changed() ? row.model() + ", " + changed : row.model();
}

Document DocumentOf(const v1::FleetChange& change, const LayoutLimits& limits) {
  Section groups = GroupTable(change, MainRows(change));
  Shorten(limits.Most(kMostGroupRows), groups);
  if (std::ranges::any_of(MainRows(change), &v1::ChangeRow::has_far_hosts))
    groups.notes.emplace_back("A host that is far from the rest of its row is judged alone.");
  Section nodes = WorseNodes(change, /*shared=*/false);
  Shorten(limits.Most(kMostChangedNodes), nodes);
  Section not_compared = Messages("Not compared, or only in part", change.not_compared());
  Shorten(limits.Most(kMostChangeNotes), not_compared);
  Document document{
      change.simulated(),
      AnswerOf(change),
      {groups, nodes,
       Moved("GPUs that were repaired, and are in no pool", change.repaired(), limits),
       Moved("GPUs that went", change.went(), limits),
       Moved("GPUs that came", change.came(), limits), not_compared},
      {"every GPU and case"}};
  if (change.hosts() == 0 && !change.came().empty() && !change.went().empty()) {
    document.sections.push_back(
        {.notes = {Note("To set different machines side by side, use 'gpuferry fleet "
                        "compare' with --group-by.")}});
  }
  if (!limits.details) return document;
  Section every =
      GroupTable(change, {change.groups().pointer_begin(), change.groups().pointer_end()});
  every.heading = "Every case";
  document.AddDetail(Messages("Evidence", change.nodes()));
  document.AddDetail(WorseNodes(change, /*shared=*/true));
  document.AddDetail(every);
  return document;
}

}  // namespace gpuferry::output
