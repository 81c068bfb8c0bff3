#include "client/render/fleet_baseline.h"

#include <algorithm>

#include "client/render/host_notes.h"
#include "client/render/run_text.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/times.h"

namespace gpuferry {
namespace {

using Row = v1::FleetBaselineRow;

// "12.1 to 12.4", in GB/s.
std::string Range(const std::vector<const Row*>& rows, double (Row::*rate)() const) {
  const auto [least, most] = std::ranges::minmax(rows, {}, rate);
  const std::string low = FormatNumber((least->*rate)() / 1e9);
  const std::string high = FormatNumber((most->*rate)() / 1e9);
  return low == high ? low : low + " to " + high;
}

std::string Speeds(const std::vector<const Row*>& rows) {
  return fmt::format("{} GB/s to the GPU and {} back", Range(rows, &Row::h2d_bytes_per_second),
                     Range(rows, &Row::d2h_bytes_per_second));
}

// The GPUs that passed, by model.
std::string NormalSpeeds(const v1::FleetBaselines& fleet, const Terminal& terminal) {
  std::map<std::string, std::vector<const Row*>> models;
  for (const Row& row : fleet.rows()) {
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
    grid.rows.push_back({model, FormatCount(rows.size()), Range(rows, &Row::h2d_bytes_per_second),
                         Range(rows, &Row::d2h_bytes_per_second)});
  }
  return "\n" + RenderGrid(grid, terminal);
}

// What a baseline makes of a row that had an objection.
std::string Consequence(const Row& row, const std::vector<Row>& host) {
  if (!row.has_gpu()) return row.message();
  if (row.likely_cause() == v1::CAUSE_GPU_MISSING) return "accepted as gone";
  if (!row.has_h2d_bytes_per_second()) return row.message() + ", so no baseline";
  std::vector<const Row*> alike;
  for (const Row& other : host) {
    if (other.message() == row.message() && other.has_h2d_bytes_per_second())
      alike.push_back(&other);
  }
  return fmt::format("{}; {} is now normal", row.message(), Speeds(alike));
}

struct Notes {
  HostNotes held{"Not marked, unless you add --force"};
  HostNotes impossible{"Cannot be marked until a new check"};
  HostNotes forced{"Accepted with --force"};
  HostNotes failed{"Errors"};
  HostNotes silent{"No answer"};
  HostNotes done{"Done"};

  void Add(const Row& row, const std::vector<Row>& host) {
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

std::vector<Cell> Answer(bool clearing, size_t nodes, const Notes& notes) {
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
  const std::vector<std::vector<Row>> hosts = RowsByHost(fleet.rows());
  Notes notes;
  for (const std::vector<Row>& host : hosts) {
    for (const Row& row : host) notes.Add(row, host);
  }
  std::string text = RenderAnswer(Answer(fleet.clearing(), hosts.size(), notes),
                                  std::ranges::any_of(fleet.rows(), &Row::simulated), terminal);
  for (const HostNotes* list :
       {&notes.held, &notes.impossible, &notes.failed, &notes.silent, &notes.forced})
    text += list->Render(terminal, details);
  if (std::ranges::any_of(fleet.rows(), [](const Row& row) {
        return row.outcome() == v1::BASELINE_OUTCOME_MARKED && row.verdict() == v1::VERDICT_FAIL;
      })) {
    text += terminal.Wrap("  ",
                          "Checks still fail on a GPU that is lost, or far under its link's range, "
                          "a floor or its siblings, or whose link is under PCIe 3 x4.");
  }
  text += NormalSpeeds(fleet, terminal);
  return details ? text + notes.done.Render(terminal, details) : text;
}

}  // namespace gpuferry
