#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/times.h"
#include "lib/output/fleets/documents.h"
#include "lib/output/fleets/node_table.h"

namespace gpuferry::output {
namespace {

using BaselineRow = v1::FleetBaselineRow;

// Marked in spite of an objection.
constexpr int kForced = -1;
constexpr std::array kBaselineStates = std::to_array<NodeTable::State>({
    {v1::BASELINE_OUTCOME_HELD_BACK, "needs --force"},
    {v1::BASELINE_OUTCOME_IMPOSSIBLE, "needs a new check"},
    {v1::BASELINE_OUTCOME_FAILED, "error"},
    {v1::BASELINE_OUTCOME_UNREACHABLE, "no answer"},
    {kForced, "marked by --force"},
    {v1::BASELINE_OUTCOME_MARKED, "marked", Colour::kGreen, /*detail=*/true},
    {v1::BASELINE_OUTCOME_CLEARED, "cleared", Colour::kGreen, /*detail=*/true},
    {v1::BASELINE_OUTCOME_NONE_TO_CLEAR, "had no baseline", Colour::kPlain, /*detail=*/true},
});

// "12.1 to 12.4", in GB/s.
std::string Range(const std::vector<const BaselineRow*>& rows,
                  double (BaselineRow::*rate)() const) {
  const auto [least, most] = std::ranges::minmax(rows, {}, rate);
  const std::string low = FormatNumber((least->*rate)() / 1e9);
  const std::string high = FormatNumber((most->*rate)() / 1e9);
  return low == high ? low : low + " to " + high;
}

// The GPUs that passed, by model.
Grid NormalSpeeds(const v1::FleetBaselines& fleet) {
  std::map<std::string, std::vector<const BaselineRow*>> models;
  for (const BaselineRow& row : fleet.rows()) {
    if (row.outcome() == v1::BASELINE_OUTCOME_MARKED && !row.has_message())
      models[row.gpu_name()].push_back(&row);
  }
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
  return grid;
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
  return fmt::format("{}; {} GB/s to the GPU and {} back is now normal", row.message(),
                     Range(alike, &BaselineRow::h2d_bytes_per_second),
                     Range(alike, &BaselineRow::d2h_bytes_per_second));
}

}  // namespace

Document DocumentOf(const v1::FleetBaselines& fleet, const LayoutLimits& limits) {
  const int done = fleet.clearing() ? v1::BASELINE_OUTCOME_CLEARED : v1::BASELINE_OUTCOME_MARKED;
  const std::vector<std::vector<BaselineRow>> hosts = RowsByHost(fleet.rows());
  NodeTable table(kBaselineStates);
  bool marked_failure = false;
  for (const std::vector<BaselineRow>& host : hosts) {
    for (const BaselineRow& row : host) {
      if (row.outcome() != done) {
        if (row.has_message() || !row.has_gpu()) table.Add(row.outcome(), row, row.message());
        continue;
      }
      table.Add(done, row,
                fmt::format("check {} of {}", row.run_id(), FormatTime(row.check_time())),
                /*whole_node=*/true);
      if (row.has_message()) table.Add(kForced, row, Consequence(row, host));
      marked_failure = marked_failure || row.verdict() == v1::VERDICT_FAIL;
    }
  }

  const std::string answer = fmt::format(
      "{} {} of {}.",
      fleet.clearing() ? "Removed the baseline of" : "The latest check is now the baseline on",
      table.NodesIn(done), Counted(hosts.size(), "node"));
  Document document{std::ranges::any_of(fleet.rows(), &BaselineRow::simulated),
                    {Cell(answer, Colour::kBold)},
                    {table.AsSection(limits), {.table = NormalSpeeds(fleet)}}};
  if (const std::string rest = table.CountsInWords(); !rest.empty())
    document.answer.emplace_back("Look at: " + rest + ".", Colour::kYellow);
  if (marked_failure) {
    document.sections[0].notes.emplace_back(
        "Checks still fail on a GPU that is lost, that is far slower than its link, a floor or its "
        "siblings allow, or whose link is under PCIe 3 x4.");
  }
  return document;
}

}  // namespace gpuferry::output
