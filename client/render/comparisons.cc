#include "client/render/comparisons.h"

#include <algorithm>
#include <map>
#include <set>

#include "client/render/run_text.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"

namespace gpuferry {
namespace {

constexpr size_t kRowsInTerminal = 60;

std::string Signed(double change) { return fmt::format("{:+.1f}%", change * 100); }

// A time for a small copy, and a rate for a large one.
std::string Figure(double seconds, double bytes) {
  return bytes < kMiB ? FormatSeconds(seconds) : FormatRate(bytes / seconds);
}

Cell OutcomeCell(v1::Outcome outcome) {
  if (outcome == v1::OUTCOME_SLOWER) return {"slower", Colour::kRed};
  return {NameOf(outcome), outcome == v1::OUTCOME_FASTER ? Colour::kGreen : Colour::kPlain};
}

bool HasResult(const v1::FleetRow& row) {
  return row.status() == v1::HOST_STATUS_MEASURED || row.status() == v1::HOST_STATUS_STORED;
}

bool NeedsAttention(const v1::FleetRow& row) {
  return row.outlier() || row.verdict() > v1::VERDICT_PASS || !HasResult(row);
}

std::string Problem(const v1::FleetRow& row) {
  if (!HasResult(row))
    return fmt::format(
        "{} {}: {}{}", NameOfRow(row),
        row.status() == v1::HOST_STATUS_FAILED ? "failed" : "is " + NameOf(row.status()),
        row.message(), row.has_fault() ? " (fault: " + DescribeFault(row.fault()) + ")" : "");
  if (!row.outlier())
    return fmt::format("{} {}: {}", row.host(),
                       row.verdict() == v1::VERDICT_FAIL ? "fails" : "has a warning",
                       row.message());
  return Trim(fmt::format("{} is an outlier, at {:.0f}% of its group's median for {}. {}",
                          NameOfRow(row), row.relative_speed() * 100, row.worst_case(),
                          row.message()));
}

void AddGroupConclusions(const v1::FleetReport& report, std::vector<std::string>& lines) {
  for (const v1::GroupCase& summary : report.cases()) {
    if (summary.name() != report.headline_case()) continue;
    if (summary.has_outcome()) {
      lines.push_back(fmt::format(
          "{} is {} {} for {} ({}).", summary.group(),
          summary.outcome() == v1::OUTCOME_SAME ? "not measurably different from"
                                                : NameOf(summary.outcome()) + " than",
          report.cases(0).group(), summary.name(), Signed(summary.relative_speed() - 1)));
    }
    if (summary.gpus() < 3)
      lines.push_back(fmt::format("The group {} has {}, and finding outliers takes 3.",
                                  summary.group(), Counted(summary.gpus(), "GPU")));
  }
}

std::string Render(bool simulated, const std::vector<Grid>& tables,
                   const std::vector<std::string>& conclusions, const Terminal& terminal) {
  std::string text = SimulatedBanner(simulated, terminal);
  for (const Grid& grid : tables) text += RenderGrid(grid, terminal) + "\n";
  text += terminal.Paint(Colour::kBold, "Findings") + "\n";
  for (const std::string& line : conclusions) text += terminal.Wrap("  - ", Printable(line));
  return text;
}

}  // namespace

Cell VerdictCell(v1::Verdict verdict) {
  if (verdict == v1::VERDICT_UNSPECIFIED) return "";
  return {NameOf(verdict), verdict == v1::VERDICT_PASS   ? Colour::kGreen
                           : verdict == v1::VERDICT_WARN ? Colour::kYellow
                                                         : Colour::kRed};
}

std::string NameOfRow(const v1::FleetRow& row) {
  return row.gpu() > 0 ? fmt::format("{} GPU {}", row.host(), row.gpu()) : row.host();
}

std::vector<std::string> Conclusions(const v1::Comparison& comparison) {
  const auto count = [&](v1::Outcome outcome) {
    return std::ranges::count(comparison.cases(), outcome, &v1::CaseChange::outcome);
  };
  const std::string all = Counted(comparison.cases_size(), "case");
  std::vector<std::string> lines = {fmt::format("No regression in {}.", all)};
  const std::vector<std::string> doubts(comparison.doubts().begin(), comparison.doubts().end());
  if (count(v1::OUTCOME_SLOWER) > 0) {
    const v1::CaseChange& worst =
        *std::ranges::min_element(comparison.cases(), {}, [](const v1::CaseChange& change) {
          return change.outcome() == v1::OUTCOME_SLOWER ? change.change() : 0;
        });
    lines[0] = fmt::format("Regression in {} of {}; the worst is {} on GPU {}, at {}.",
                           count(v1::OUTCOME_SLOWER), all, worst.name(), worst.gpu(),
                           Signed(worst.change()));
  }
  if (count(v1::OUTCOME_SLOWER) == 0 && (comparison.regression() || !doubts.empty())) lines.clear();
  for (const std::string& failure : comparison.new_failures())
    lines.push_back("Regression: " + failure);
  if (!doubts.empty()) {
    lines.push_back(fmt::format("Cannot tell whether anything {}got slower: {}.",
                                comparison.regression() ? "else " : "", ListInWords(doubts)));
  }
  for (const std::string& warning : comparison.new_warnings())
    lines.push_back("A new warning: " + warning);
  for (const std::string& failure : comparison.lasting_failures())
    lines.push_back("In both runs: " + failure);
  if (count(v1::OUTCOME_FASTER) > 0)
    lines.push_back(fmt::format("Faster in {}.", Counted(count(v1::OUTCOME_FASTER), "case")));
  if (comparison.unmatched_cases() > 0)
    lines.push_back(fmt::format("Left out: {} that only one run has.",
                                Counted(comparison.unmatched_cases(), "case")));
  for (const v1::Difference& difference : comparison.differences())
    lines.push_back(fmt::format("The {} changed from {} to {}.", difference.what(),
                                difference.before(), difference.after()));
  if (comparison.differences().empty())
    lines.emplace_back("Nothing that both runs record about the machine differs.");
  return lines;
}

std::vector<Grid> TablesOf(const v1::Comparison& comparison) {
  Grid grid{.title = fmt::format("Speed of {} against {}", comparison.after(), comparison.before()),
            .columns = {{"case"},
                        {"GPU", Align::kRight},
                        {"before", Align::kRight},
                        {"after", Align::kRight},
                        {"change", Align::kRight},
                        {"could be", Align::kRight},
                        {"outcome"}}};
  for (const v1::CaseChange& change : comparison.cases()) {
    const auto bytes = static_cast<double>(change.bytes());
    grid.rows.push_back(
        {change.name(), std::to_string(change.gpu()), Figure(change.before_seconds(), bytes),
         Figure(change.after_seconds(), bytes), Signed(change.change()),
         fmt::format("{:+.0f}% to {:+.0f}%", change.change_low() * 100, change.change_high() * 100),
         OutcomeCell(change.outcome())});
  }
  if (grid.rows.empty()) return {};
  return {grid};
}

std::vector<std::string> Conclusions(const v1::FleetReport& report) {
  std::vector<std::string> lines;
  std::vector<std::string> busy;
  std::set<std::string> hosts;
  size_t fine = 0;
  for (const v1::FleetRow& row : report.rows()) {
    hosts.insert(row.host());
    if (row.status() == v1::HOST_STATUS_BUSY) {
      busy.push_back(NameOfRow(row));
    } else if (NeedsAttention(row)) {
      lines.push_back(Problem(row));
    } else {
      ++fine;
    }
  }
  if (!busy.empty())
    lines.push_back(fmt::format(
        "Busy, and not measured: {}. For a check, --max-age takes a stored one instead.",
        ListInWords(busy)));
  lines.push_back(fmt::format("Nothing stands out on {}{}, among {}.",
                              lines.empty() ? "any of " : "the other ", Counted(fine, "GPU"),
                              Counted(hosts.size(), "host")));
  if (fine == 0) lines.pop_back();
  AddGroupConclusions(report, lines);
  return lines;
}

std::vector<Grid> TablesOf(const v1::FleetReport& report, size_t most_rows) {
  Grid gpus{.title = report.headline_case().empty()
                         ? "Hosts"
                         : "Hosts, slowest first by " + report.headline_case(),
            .columns = {{"host"},
                        {"GPU", Align::kRight},
                        {"group"},
                        {"status"},
                        {"verdict"},
                        {"GB/s", Align::kRight},
                        {"of median", Align::kRight},
                        {"age", Align::kRight},
                        {"notes"}}};
  for (const v1::FleetRow& row : report.rows()) {
    if (gpus.rows.size() >= most_rows && !NeedsAttention(row)) {
      gpus.rows.push_back({fmt::format("({} more)", report.rows_size() - gpus.rows.size())});
      break;
    }
    const bool old = row.status() == v1::HOST_STATUS_STORED || row.age_seconds() >= 120;
    gpus.rows.push_back(
        {row.host(), row.has_gpu() ? std::to_string(row.gpu()) : "", row.group(),
         Cell(NameOf(row.status()), HasResult(row) ? Colour::kPlain : Colour::kYellow),
         VerdictCell(row.verdict()),
         row.has_bytes_per_second() ? FormatNumber(row.bytes_per_second() / 1e9) : "",
         row.has_relative_speed() ? fmt::format("{:.0f}%", row.relative_speed() * 100) : "",
         old ? FormatSeconds(std::max(1.0, row.age_seconds())) : "",
         Cell(row.outlier() ? "outlier" : "", Colour::kRed)});
  }
  Pivot groups("Each group's median", {"case"});
  for (const v1::GroupCase& summary : report.cases()) {
    groups.Put(
        {summary.name()}, {summary.group()},
        Figure(summary.median_seconds(), summary.bytes_per_second() * summary.median_seconds()));
    if (!summary.has_outcome()) continue;
    Cell outcome = OutcomeCell(summary.outcome());
    outcome.text = fmt::format("{} {:>6}", Signed(summary.relative_speed() - 1), outcome.text);
    groups.Put({summary.name()}, {summary.group() + " against the first"}, outcome);
  }
  if (report.cases().empty()) return {gpus};
  return {gpus, groups.grid()};
}

std::string RenderComparison(const v1::Comparison& comparison, const Terminal& terminal) {
  return Render(comparison.simulated(), TablesOf(comparison), Conclusions(comparison), terminal);
}

std::string RenderFleet(const v1::FleetReport& report, const Terminal& terminal) {
  return Render(report.simulated(), TablesOf(report, kRowsInTerminal), Conclusions(report),
                terminal);
}

}  // namespace gpuferry
