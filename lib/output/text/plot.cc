#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/output/text/text.h"

namespace gpuferry::output {
namespace {

constexpr size_t kRows = 10;
constexpr size_t kMargin = 12;
constexpr std::array kColours = {Colour::kCyan,  Colour::kYellow, Colour::kMagenta,
                                 Colour::kGreen, Colour::kBlue,   Colour::kRed};

size_t CellAt(double place, size_t cells) {
  return static_cast<size_t>(std::lround(place * static_cast<double>(cells - 1)));
}

std::string MarkOf(size_t series, const Terminal& terminal) {
  constexpr std::string_view kMarks = "ox+*#@%&";
  return terminal.Paint(kColours.at(series % kColours.size()),
                        kMarks.substr(series % kMarks.size(), 1));
}

std::string Repeat(std::string_view text, size_t times) {
  std::string repeated;
  while (times-- > 0) repeated += text;
  return repeated;
}

// The line under a plot, and as many of its labels as fit.
std::string Ruler(const Axis& axis, size_t margin, size_t columns, const Terminal& terminal) {
  std::string labels;
  for (const double tick : axis.Ticks(std::max<size_t>(2, columns / 12))) {
    const std::string text = axis.Label(tick);
    const size_t start = std::min(margin + 1 + CellAt(axis.Place(tick), columns) - text.size() / 2,
                                  margin + 1 + columns - text.size());
    if (start > labels.size()) labels.append(start - labels.size(), ' ').append(text);
  }
  return fmt::format("{:{}}{}{}\n{}\n", "", margin, terminal.Pick("└", "+"),
                     Repeat(terminal.Pick("─", "-"), columns), labels);
}

using Canvas = std::vector<std::vector<std::string>>;

void Draw(const Series& series, size_t index, const Axis& x, const Axis& y,
          const Terminal& terminal, Canvas& canvas) {
  const size_t columns = canvas[0].size();
  for (size_t i = 0; i < series.points.size(); ++i) {
    const Point& point = series.points[i];
    const Point& next = series.points[std::min(i + 1, series.points.size() - 1)];
    const size_t from = CellAt(x.Place(point.x), columns);
    const size_t to = CellAt(x.Place(next.x), columns);
    for (size_t column = from + 1; column < to; ++column) {
      const double along = static_cast<double>(column - from) / static_cast<double>(to - from);
      std::string& cell =
          canvas[CellAt(std::lerp(y.Place(point.y), y.Place(next.y), along), kRows)][column];
      if (cell == " ")
        cell = terminal.Paint(kColours.at(index % kColours.size()), terminal.Pick("·", "."));
    }
    canvas[CellAt(y.Place(point.y), kRows)][from] = MarkOf(index, terminal);
  }
}

std::string Lane(const v1::Measurement& traced, v1::Phase phase, const Axis& time, size_t columns,
                 const Terminal& terminal) {
  std::vector<std::string> cells(columns, " ");
  for (const v1::PhaseSpan& span : traced.timeline()) {
    if (span.phase() != phase) continue;
    const size_t first = CellAt(time.Place(span.start_seconds()), columns);
    // Neighbouring jobs alternate, so that each can be told from the next.
    const std::string_view block =
        span.job() % 2 == 0 ? terminal.Pick("█", "#") : terminal.Pick("▒", "=");
    for (size_t column = first;
         column < std::max(first + 1, CellAt(time.Place(span.end_seconds()), columns)); ++column)
      cells[column] = block;
  }
  std::string lane = absl::StrJoin(cells, "");
  return terminal.Paint(kColours.at(phase - v1::PHASE_SEND),
                        lane.erase(lane.find_last_not_of(' ') + 1));
}

std::string PlotChart(const Chart& chart, const Terminal& terminal) {
  const size_t columns = terminal.width - kMargin - 2;
  const Axis x = Axis::Across(chart);
  const Axis y = Axis::Up(chart);
  Canvas canvas(kRows, std::vector<std::string>(columns, " "));
  std::vector<std::string> legend;
  legend.reserve(chart.series.size() + 2);
  for (size_t i = 0; i < chart.series.size(); ++i)
    legend.push_back(MarkOf(i, terminal) + " " + chart.series[i].name);
  if (chart.level) {
    std::ranges::fill(canvas[CellAt(y.Place(chart.level->value), kRows)],
                      terminal.Paint(Colour::kDim, "-"));
    legend.push_back("- " + chart.level->name);
  }
  if (chart.boundary) {
    for (auto& row : canvas)
      row[CellAt(x.Place(chart.boundary->value), columns)] = terminal.Paint(Colour::kDim, ":");
    legend.push_back(": " + chart.boundary->name);
  }
  for (size_t i = 0; i < chart.series.size(); ++i) Draw(chart.series[i], i, x, y, terminal, canvas);

  std::array<std::string, kRows> labels;
  for (const double tick : y.Ticks(5)) labels.at(CellAt(y.Place(tick), kRows)) = y.Label(tick);
  std::string text = terminal.Wrap("", terminal.Paint(Colour::kBold, chart.title));
  for (size_t row = kRows; row-- > 0;) {
    std::string line =
        fmt::format("{:>{}} {}{}", labels.at(row).substr(0, kMargin - 1), kMargin - 1,
                    terminal.Pick("│", "|"), absl::StrJoin(canvas[row], ""));
    text += line.erase(line.find_last_not_of(' ') + 1) + "\n";
  }
  return text + Ruler(x, kMargin, columns, terminal) +
         terminal.Wrap(std::string(kMargin + 1, ' '), absl::StrJoin(legend, "   "));
}

// Serial pinned beside the best pipeline, or the first strategies if there are no such.
std::string PlotTimelines(const Timelines& timelines, const Terminal& terminal) {
  std::vector<const v1::Measurement*> shown;
  const v1::Measurement* best = nullptr;
  for (const v1::Measurement* m : timelines.strategies) {
    if (m->strategy() == v1::STRATEGY_PINNED || m->has_fix()) shown.push_back(m);
    if (m->has_ideal_seconds() && (best == nullptr || m->median_seconds() < best->median_seconds()))
      best = m;
  }
  if (best != nullptr) shown.push_back(best);
  if (shown.empty()) shown.push_back(timelines.strategies.front());

  const size_t columns = terminal.width - kMargin - 2;
  Axis time{.quantity = Quantity::kSeconds, .high = 0};
  for (const v1::Measurement* m : shown) time.high = std::max(time.high, EndOf(*m));
  std::string text = terminal.Wrap("", terminal.Paint(Colour::kBold, timelines.title));
  for (const v1::Measurement* m : shown) {
    std::string name = NameOfTimeline(*m);
    if (const std::string distortion = DistortionOf(*m); !distortion.empty())
      name += fmt::format(", {}: untraced, it takes {}", distortion,
                          FormatSeconds(m->median_seconds()));
    text += terminal.Wrap("  ", name);
    for (const v1::Phase phase : {v1::PHASE_SEND, v1::PHASE_COMPUTE, v1::PHASE_RECEIVE}) {
      text += fmt::format("{:>{}} {}{}\n", NameOf(phase), kMargin - 1, terminal.Pick("│", "|"),
                          Lane(*m, phase, time, columns, terminal));
    }
  }
  return text + Ruler(time, kMargin, columns, terminal);
}

// A sparkline. Each character is the lowest of its samples, so that no dip is averaged away.
std::string PlotTrend(const Trend& trend, const Terminal& terminal) {
  constexpr std::array<std::string_view, 8> kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::string_view kAscii = "_.,:-=+#";
  constexpr size_t kIndent = 10;
  std::string text;
  for (const auto& [name, samples] : trend.lines) {
    std::vector<double> lowest(std::min(samples.size(), terminal.width - kIndent), INFINITY);
    for (size_t i = 0; i < samples.size(); ++i) {
      double& cell = lowest[i * lowest.size() / samples.size()];
      cell = std::min(cell, samples[i].rate);
    }
    text += fmt::format("  {:{}}", name, kIndent - 2);
    const Axis axis{.high = std::ranges::max(lowest)};
    for (const double rate : lowest) {
      const size_t level = CellAt(axis.Place(rate), kBlocks.size());
      text += terminal.Pick(kBlocks.at(level), kAscii.substr(level, 1));
    }
    text += "\n";
  }
  return text + terminal.Wrap(std::string(kIndent, ' '), trend.title) + "\n";
}

}  // namespace

std::string Plot(const Figure& figure, const Terminal& terminal) {
  if (const auto* chart = std::get_if<Chart>(&figure)) return PlotChart(*chart, terminal);
  if (const auto* lines = std::get_if<Timelines>(&figure)) return PlotTimelines(*lines, terminal);
  const auto* trend = std::get_if<Trend>(&figure);
  return trend == nullptr ? "" : PlotTrend(*trend, terminal);
}

}  // namespace gpuferry::output
