#include "lib/output/fleets/baseline.h"

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/times.h"
#include "lib/output/fleets/host_notes.h"
#include "lib/output/runs/run_text.h"

namespace gpuferry::output {
namespace {

using BaselineRow = v1::FleetBaselineRow;

// "12.1 to 12.4", in GB/s.
std::string Range(const std::vector<const BaselineRow*>& rows,
                  double (BaselineRow::*rate)() const) {
  const auto [least, most] = std::ranges::minmax(rows, {}, rate);
  const std::string low = FormatNumber((least->*rate)() / 1e9);
  const std::string high = FormatNumber((most->*rate)() / 1e9);
  return low == high ? low : low + " to " + high;
}

std::string Speeds(const std::vector<const BaselineRow*>& rows) {
  return fmt::format("{} GB/s to the GPU and {} back",
                     Range(rows, &BaselineRow::h2d_bytes_per_second),
                     Range(rows, &BaselineRow::d2h_bytes_per_second));
}

// The GPUs that passed, by model.
std::string NormalSpeeds(const v1::FleetBaselines& fleet, const Terminal& terminal) {
  std::map<std::string, std::vector<const BaselineRow*>> models;
  for (const BaselineRow& row : fleet.rows()) {
    if (row.outcome() == v1::BASELINE_OUTCOME_MARKED && !row.has_message())
      models[row.gpu_name()].push_back(&row);
  }
  if (models.empty()) return "";
  Grid grid{.title = "Accepted as normal, each GPU at its own speed",
            .columns = {{"model"},
                        {"GPUs", Align::kRight},
                        {"GB/s to the GPU", Align::kRight},
                        {"GB/s back", Align::kRight}}};
  for (const auto& [model, rows] : models) {
    grid.rows.push_back({model, FormatCount(rows.size()),
                         Range(rows, &BaselineRow::h2d_bytes_per_second),
                         Range(rows, &BaselineRow::d2h_bytes_per_second)});
  }
  return "\n" + RenderGrid(grid, terminal);
}

// What a baseline makes of a row that had an objection.
std::string Consequence(const BaselineRow& row, const std::vector<BaselineRow>& host) {
  if (!row.has_gpu()) return row.message();
  if (row.likely_cause() == v1::CAUSE_GPU_MISSING) return "accepted as gone";
  if (!row.has_h2d_bytes_per_second()) return row.message() + ", so no baseline";
  std::vector<const BaselineRow*> alike;
  for (const BaselineRow& other : host) {
    if (other.message() == row.message() && other.has_h2d_bytes_per_second())
      alike.push_back(&other);
  }
  return fmt::format("{}; {} is now normal", row.message(), Speeds(alike));
}

struct BaselineNotes {
  HostNotes held{"Not marked, unless you add --force"};
  HostNotes impossible{"Cannot be marked until a new check"};
  HostNotes forced{"Accepted with --force"};
  HostNotes failed{"Errors"};
  HostNotes silent{"No answer"};
  HostNotes done{"Done"};

  void Add(const BaselineRow& row, const std::vector<BaselineRow>& host) {
    const v1::BaselineOutcome outcome = row.outcome();
    if (outcome == v1::BASELINE_OUTCOME_MARKED || outcome == v1::BASELINE_OUTCOME_CLEARED) {
      done.Add(NodeName(row), std::nullopt,
               fmt::format("check {} of {}", row.run_id(), FormatTime(row.check_time())));
    }
    if (!row.has_message()) return;
    if (outcome == v1::BASELINE_OUTCOME_MARKED) forced.Add(row, Consequence(row, host));
    if (outcome == v1::BASELINE_OUTCOME_HELD_BACK) held.Add(row, row.message());
    if (outcome == v1::BASELINE_OUTCOME_IMPOSSIBLE) impossible.Add(row, row.message());
    if (outcome == v1::BASELINE_OUTCOME_FAILED) failed.Add(row, row.message());
    if (outcome == v1::BASELINE_OUTCOME_UNREACHABLE) silent.Add(row, row.message());
  }
};

std::vector<Cell> BaselineAnswer(bool clearing, size_t nodes, const BaselineNotes& notes) {
  std::string first =
      fmt::format("{} {} of {}",
                  clearing ? "Removed the baseline of" : "The latest check is now the baseline on",
                  notes.done.nodes(), Counted(nodes, "node"));
  if (notes.forced.nodes() > 0) first += fmt::format(", {} by --force", notes.forced.nodes());
  size_t left = nodes - notes.done.nodes();
  std::vector<std::string> rest;
  for (const auto& [list, what] : {std::pair(&notes.held, "held back"),
                                   {&notes.impossible, "with no usable check"},
                                   {&notes.failed, "with an error"},
                                   {&notes.silent, "with no answer"}}) {
    if (list->nodes() > 0) rest.push_back(fmt::format("{} {}", list->nodes(), what));
    left -= list->nodes();
  }
  if (left > 0) rest.push_back(fmt::format("{} with none to remove", left));
  std::vector<Cell> answer = {Cell(first + ".", Colour::kBold)};
  if (!rest.empty()) answer.emplace_back("That leaves " + ListInWords(rest) + ".", Colour::kYellow);
  return answer;
}

}  // namespace

std::string RenderFleetBaselines(const v1::FleetBaselines& fleet, const Terminal& terminal,
                                 bool details) {
  const std::vector<std::vector<BaselineRow>> hosts = RowsByHost(fleet.rows());
  BaselineNotes notes;
  for (const std::vector<BaselineRow>& host : hosts) {
    for (const BaselineRow& row : host) notes.Add(row, host);
  }
  std::string text =
      RenderAnswer(BaselineAnswer(fleet.clearing(), hosts.size(), notes),
                   std::ranges::any_of(fleet.rows(), &BaselineRow::simulated), terminal);
  for (const HostNotes* list :
       {&notes.held, &notes.impossible, &notes.failed, &notes.silent, &notes.forced})
    text += list->Render(terminal, details);
  if (std::ranges::any_of(fleet.rows(), [](const BaselineRow& row) {
        return row.outcome() == v1::BASELINE_OUTCOME_MARKED && row.verdict() == v1::VERDICT_FAIL;
      })) {
    text += terminal.Wrap("  ",
                          "Checks still fail on a GPU that is lost, or far under its link's range, "
                          "a floor or its siblings, or whose link is under PCIe 3 x4.");
  }
  text += NormalSpeeds(fleet, terminal);
  return details ? text + notes.done.Render(terminal, details) : text;
}

}  // namespace gpuferry::output
