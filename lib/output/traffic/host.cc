#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <span>

#include "lib/model/links.h"
#include "lib/model/times.h"
#include "lib/output/traffic/documents.h"

namespace gpuferry::output {
namespace {

// What the width has room for, besides the figures that are always shown.
struct TrafficLayout {
  explicit TrafficLayout(const LayoutLimits& limits)
      : unicode(limits.unicode), best_link(limits.width >= 48), ceiling(limits.width >= 100) {
    constexpr size_t kShortest = 9;
    constexpr size_t kLongest = 30;
    const size_t taken = ceiling ? 66 : 53;
    if (limits.width >= taken + 2 * kShortest)
      history = std::min((limits.width - taken) / 2, kLongest);
  }

  bool unicode;
  bool best_link;
  bool ceiling;
  size_t history = 0;
};

// A bar for each second, the newest last. A full one is the ceiling.
Cell Sparkline(const google::protobuf::RepeatedField<double>& rates, double ceiling,
               const TrafficLayout& layout) {
  constexpr std::array kBars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array kAsciiBars = {"_", ".", ":", "-", "=", "+", "*", "#"};
  if (rates.size() < 2 || !(ceiling > 0)) return {};
  const size_t shown = std::min<size_t>(rates.size(), layout.history);
  std::string bars;
  for (const double rate : std::span(rates.data(), rates.size()).last(shown)) {
    const long level = std::lround(rate / ceiling * (kBars.size() - 1));
    bars += (layout.unicode ? kBars : kAsciiBars).at(std::clamp<long>(level, 0, kBars.size() - 1));
  }
  // At its full width from the start, so that the columns stay where they are.
  return {bars.append(layout.history - shown, ' '), Colour::kCyan};
}

std::string ShortLink(const v1::Link& link) {
  return std::string(absl::StripPrefix(DescribeLink(link), "PCIe "));
}

std::string CeilingText(const v1::GpuTraffic& gpu) {
  if (!gpu.has_ceiling_basis()) return "";
  const double h2d = gpu.h2d_ceiling_bytes_per_second() / 1e9;
  if (gpu.ceiling_basis() == v1::CEILING_BASIS_LINK) return fmt::format("{:.1f} raw", h2d);
  return fmt::format("{:.1f}/{:.1f}", h2d, gpu.d2h_ceiling_bytes_per_second() / 1e9);
}

std::vector<Cell> TrafficRow(const v1::GpuTraffic& gpu, const TrafficLayout& layout) {
  const Cell without_rate(gpu.state() == v1::TRAFFIC_STATE_IDLE ? "idle" : "?", Colour::kDim);
  return {std::to_string(gpu.gpu()),
          gpu.has_h2d_bytes_per_second() ? RateCell(gpu, true) : without_rate,
          Sparkline(gpu.h2d_history(), gpu.h2d_ceiling_bytes_per_second(), layout),
          RateCell(gpu, false),
          Sparkline(gpu.d2h_history(), gpu.d2h_ceiling_bytes_per_second(), layout),
          ShareCell(gpu),
          layout.ceiling ? CeilingText(gpu) : "",
          Cell(ShortLink(gpu.link()), gpu.has_usual_link() ? Colour::kRed : Colour::kPlain),
          layout.best_link ? ShortLink(gpu.max_link()) : "",
          gpu.has_utilisation_percent() ? fmt::format("{:.0f}%", gpu.utilisation_percent()) : ""};
}

Section LinksOf(const v1::Traffic& reading, const LayoutLimits& limits) {
  const TrafficLayout layout(limits);
  const Column history{fmt::format("last {} s", layout.history)};
  Section section{.table = {.columns = {{"GPU"},
                                        {"to GPU", Align::kRight},
                                        history,
                                        {"back", Align::kRight},
                                        history,
                                        {"share", Align::kRight},
                                        {"ceiling", Align::kRight},
                                        {"link"},
                                        {"best"},
                                        {"util", Align::kRight}}}};
  for (const v1::GpuTraffic& gpu : reading.gpus())
    section.table.rows.push_back(TrafficRow(gpu, layout));
  return section;
}

Section ProcessesOf(const v1::Traffic& reading) {
  Section section{
      .table = {
          .columns = {{"GPU"}, {"PID", Align::kRight}, {"user"}, {"program"}, {"job"}, {"pod"}}}};
  for (const v1::GpuTraffic& gpu : reading.gpus()) {
    for (const v1::GpuProcess& process : gpu.processes()) {
      section.table.rows.push_back({std::to_string(gpu.gpu()), std::to_string(process.pid()),
                                    process.user(), process.program(), process.slurm_job(),
                                    process.pod()});
    }
  }
  return section;
}

Section TrafficNotes(const v1::Traffic& reading) {
  const auto& gpus = reading.gpus();
  if (std::ranges::none_of(gpus, &v1::GpuTraffic::has_h2d_bytes_per_second)) return {};
  std::string text = kWireNotice;
  if (std::ranges::any_of(gpus, [](const auto& gpu) { return gpu.processes_size() > 1; }))
    text += " They are all of a GPU's processes' together.";
  if (std::ranges::count(gpus, v1::TRAFFIC_SOURCE_WINDOWS, &v1::GpuTraffic::source) > 0)
    text += " This GPU gives only short samples, which can miss bursts.";
  return {.paragraphs = {{text, Colour::kDim}}};
}

}  // namespace

Cell RateCell(const v1::GpuTraffic& gpu, bool h2d) {
  if (!gpu.has_h2d_bytes_per_second()) return {};
  return fmt::format("{:.1f}",
                     (h2d ? gpu.h2d_bytes_per_second() : gpu.d2h_bytes_per_second()) / 1e9);
}

Cell ShareCell(const v1::GpuTraffic& gpu) {
  if (!gpu.has_share()) return {};
  return {fmt::format("{:.0f}%", 100 * gpu.share()), ColourOf(gpu.state())};
}

Colour ColourOf(v1::TrafficState state) {
  if (state == v1::TRAFFIC_STATE_NARROW) return Colour::kRed;
  return state <= v1::TRAFFIC_STATE_PAGEABLE_RATE ? Colour::kYellow : Colour::kPlain;
}

std::string ProcessesInWords(const v1::GpuTraffic& gpu) {
  return absl::StrJoin(gpu.processes(), "; ", [](std::string* text, const v1::GpuProcess& process) {
    std::vector<std::string> owners;
    if (process.has_user()) owners.push_back(process.user());
    if (process.has_slurm_job()) owners.push_back("job " + process.slurm_job());
    if (process.has_pod()) owners.push_back("pod " + process.pod());
    *text += process.has_program() ? process.program() : fmt::format("process {}", process.pid());
    if (!owners.empty()) *text += fmt::format(" ({})", absl::StrJoin(owners, ", "));
  });
}

Document DocumentOf(const v1::Traffic& reading, const LayoutLimits& limits) {
  Document document{
      .simulated = reading.simulated(),
      .answer = {reading.answer().begin(), reading.answer().end()},
      .sections = {LinksOf(reading, limits), ProcessesOf(reading), TrafficNotes(reading)},
      .about = fmt::format("{}, {}", reading.host(), FormatTime(reading.time()))};
  if (!document.answer.empty()) document.answer[0].colour = Colour::kBold;
  return document;
}

}  // namespace gpuferry::output
