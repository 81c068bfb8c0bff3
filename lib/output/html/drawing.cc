#include "lib/output/html/drawing.h"

#include <algorithm>
#include <array>

#include "lib/base/text.h"

namespace gpuferry::output {
namespace {

// Of style.css's 11px monospace font. The line allows for a fallback font that is taller.
constexpr double kCharacterWidth = 6.6;
constexpr double kLineHeight = 16;
constexpr double kGap = 4;
// A longer label would shrink the whole drawing.
constexpr size_t kLongestLabel = 100;

std::string Shortened(const std::string& text) {
  std::string label = Printable(text);
  if (label.size() <= kLongestLabel || TextWidth(label) <= kLongestLabel) return label;
  size_t end = kLongestLabel - 1;
  while (end > 0 && (label[end] & 0xC0) == 0x80) --end;
  return label.substr(0, end) + "…";
}

double WidthOf(const std::string& label) {
  return kCharacterWidth * static_cast<double>(TextWidth(label));
}

}  // namespace

Drawing::Drawing(double width, double left_margin, double plot_height)
    : left(left_margin),
      right(width - 24),
      bottom(top + plot_height),
      bounds_{0, width, 0, bottom + kLineHeight} {}

std::string Drawing::Line(double x1, double y1, double x2, double y2, std::string_view style) {
  return fmt::format(R"(<line x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}" class="{}"/>)", x1,
                     y1, x2, y2, style);
}

std::string Drawing::Symbol(size_t series, double x, double y) {
  constexpr std::array<std::string_view, 4> kShapes = {
      "m-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0 -6.4 0", "m-3 -3h6v6h-6z", "m0 -4.2l4 7h-8z",
      "m0 -4.2l4.2 4.2l-4.2 4.2l-4.2 -4.2z"};
  return fmt::format(R"(<path d="M{:.1f} {:.1f}{}"/>)", x, y, kShapes.at(series % kShapes.size()));
}

void Drawing::Mark(size_t series, const std::string& tip, const std::string& shapes) {
  Add(fmt::format(R"(<g class="mark s{}"><title>{}</title>{}</g>)", series % 8, Escape(tip),
                  shapes));
}

void Drawing::Curve(size_t series, const std::string& name,
                    const std::vector<std::pair<double, double>>& places) {
  std::string points;
  for (const auto& [x, y] : places) points += fmt::format("{:.1f},{:.1f} ", x, y);
  Add(fmt::format(R"(<polyline class="curve s{}" data-series="{}" points="{}"/>)", series % 8,
                  Escape(name), points));
}

bool Drawing::TryText(double x, double y, std::string_view anchor, const std::string& text,
                      std::string_view style) {
  const std::string label = Shortened(text);
  const double width = WidthOf(label);
  const double start = x - (anchor == "end" ? width : anchor == "middle" ? width / 2 : 0);
  if (!std::isfinite(start + y)) return false;
  const Box box{start - kGap / 2, start + width + kGap / 2, y - kLineHeight / 2,
                y + kLineHeight / 2};
  // Labels that are one line apart do not touch, whatever the rounding.
  constexpr double kReach = kLineHeight - 0.01;
  if (std::any_of(taken_.upper_bound(y - kReach), taken_.lower_bound(y + kReach),
                  [&](const auto& other) {
                    return other.second.left < box.right && box.left < other.second.right;
                  })) {
    return false;
  }
  taken_.emplace(y, box);
  bounds_ = {std::min(bounds_.left, box.left), std::max(bounds_.right, box.right),
             std::min(bounds_.top, box.top), std::max(bounds_.bottom, box.bottom)};
  labels_ += fmt::format(
      R"(<text x="{:.1f}" y="{:.1f}" textLength="{:.1f}" lengthAdjust="spacingAndGlyphs" class="{}">{}{}</text>)"
      "\n",
      start, y + 4, width, style, Escape(label),
      label == Printable(text) ? "" : "<title>" + Escape(text) + "</title>");
  return true;
}

void Drawing::Text(double x, double y, std::string_view anchor, const std::string& text,
                   std::string_view style) {
  if (text.empty() || TryText(x, y, anchor, text, style)) return;
  for (const double lines : {1.0, -1.0, 2.0, -2.0, 3.0, -3.0}) {
    const double moved = y + lines * kLineHeight;
    if (!TryText(x, moved, anchor, text, style)) continue;
    return Add(Line(x, moved, x + (anchor == "end" ? kGap : -kGap), y, "leader"));
  }
}

void Drawing::AxisAcross(const Axis& axis, const std::function<std::string(double)>& label) {
  for (const double tick : axis.Ticks(static_cast<size_t>(std::max(2.0, (right - left) / 80)))) {
    Add(Line(X(axis, tick), top, X(axis, tick), bottom, "grid"));
    TryText(X(axis, tick), bottom + kLineHeight, "middle", label(tick), "");
  }
}

void Drawing::AxisAcross(const Axis& axis) {
  AxisAcross(axis, [&](double tick) { return axis.Label(tick); });
}

void Drawing::AxisUp(const Axis& axis) {
  for (const double tick : axis.Ticks(7)) {
    Add(Line(left, Y(axis, tick), right, Y(axis, tick), "grid"));
    TryText(left - 6, Y(axis, tick), "end", axis.Label(tick), "");
  }
}

void Drawing::AxisTitle(const std::string& title) {
  Text((left + right) / 2, bottom + foot_ - kGap, "middle", title);
  foot_ += kLineHeight;
}

void Drawing::Legend(const std::vector<std::string>& names) {
  // Labels that had to move may have taken the usual place.
  foot_ = std::max(foot_, bounds_.bottom - bottom + kLineHeight / 2);
  double x = left;
  for (size_t i = 0; i < names.size(); ++i) {
    const double width = 26 + WidthOf(Shortened(names[i]));
    if (x > left && x + width > right) {
      x = left;
      foot_ += kLineHeight;
    }
    Mark(i, names[i], Symbol(i, x, bottom + foot_));
    Text(x + 9, bottom + foot_, "start", names[i], "name");
    x += width;
  }
}

std::string Drawing::Svg() const {
  return fmt::format("<svg viewBox=\"{:.1f} {:.1f} {:.1f} {:.1f}\" role=\"img\">\n{}{}</svg>",
                     bounds_.left, bounds_.top, bounds_.right - bounds_.left,
                     bounds_.bottom - bounds_.top + kGap, body_, labels_);
}

}  // namespace gpuferry::output
