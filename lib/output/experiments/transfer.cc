#include <algorithm>
#include <array>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/links.h"
#include "lib/model/names.h"
#include "lib/output/experiments/layout.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

constexpr std::array kMinorTransferFindings =
    std::to_array<std::string_view>({"small_copy_latency", "early_return"});

// What tells one curve of a sweep from another, such as "pinned" or "pinned kernel".
std::string VariantOf(const v1::Measurement& m) {
  std::string variant = m.has_memory() ? NameOf(m.memory()) : "device";
  if (m.engine() > v1::ENGINE_COPY) variant += " " + NameOf(m.engine());
  return variant;
}

// What one table or chart covers, such as "to GPU, async calls, device clock".
std::string SweepOf(const v1::Measurement& m) {
  return fmt::format("{}{}, {} calls, {} clock", WayOf(m), m.duplex() ? " in duplex" : "",
                     NameOf(m.call()), NameOf(m.clock()));
}

// Several sweeps side by side, with only their rates. A heading says what the title does not.
void Summarise(const v1::TransferSpec& spec, const v1::Measurement& m, const Pivot::Label& row,
               Tables& tables) {
  const bool one_way = spec.directions_size() == 1 && !m.duplex();
  const std::string calls = NameOf(m.call());
  const std::string title =
      fmt::format("GB/s{}, {} calls, {} clock", one_way ? " " + WayOf(m) : "",
                  spec.calls_size() > 1 ? "by kind of" : calls, NameOf(m.clock()));
  const std::string heading =
      fmt::format("{}{}{}{}", spec.calls_size() > 1 ? calls + " " : "", VariantOf(m),
                  m.duplex() ? " duplex" : "", one_way ? "" : " " + WayOf(m));
  tables.Of(m.gpu(), title, {"size", Align::kRight}, Role::kSummary)
      .Put(row, {heading}, RateCell(m));
}

// With a list of stream counts, each size has a row for each.
Pivot::Label RowOf(const v1::TransferSpec& spec, const v1::Measurement& m) {
  const std::string streams =
      spec.stream_counts().empty() ? "" : " on " + Counted(std::max(m.streams(), 1U), "stream");
  return {FormatBytes(m.bytes()) + streams, std::to_string(m.bytes())};
}

void TabulateTransfer(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  const v1::TransferSpec& spec = run.spec().transfer();
  const bool several = spec.directions_size() > 1 || spec.calls_size() > 1 ||
                       spec.memories_size() * spec.engines_size() > 2;
  const Pivot::Label row = RowOf(spec, m);
  if (several) Summarise(spec, m, row, tables);
  Pivot& table = tables.Of(m.gpu(), "Copies " + SweepOf(m), {"size", Align::kRight},
                           several ? Role::kDetail : Role::kSweep);
  const std::string variant = VariantOf(m);
  table.Put(row, {variant + " GB/s"}, RateCell(m));
  table.Put(row, {variant + " time"}, IsMeasured(m) ? SecondsCell(m.median_seconds()) : "");
  table.Put(row, {variant + " uncertainty"}, Uncertainty(m));
}

std::optional<Marker> CrossoverOf(const v1::Run& run, const v1::Measurement& m) {
  for (const v1::Finding& finding : run.findings()) {
    const auto about = [&](const char* field) {
      return finding.subject().count(field) > 0 &&
             finding.subject().at(field) == FieldText(m, field);
    };
    if (finding.code() == "crossover" && finding.gpu() == m.gpu() && !m.duplex() &&
        about("direction") && about("call") && finding.values().count("bytes") > 0) {
      return Marker{"pinned wins from here", finding.values().at("bytes")};
    }
  }
  return std::nullopt;
}

void ChartTransfer(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  const auto& streams = run.spec().transfer().stream_counts();
  if (streams.size() > 1) {
    charts.Add({fmt::format("{}Bandwidth by streams: {} {}", GpuPrefix(run, m),
                            FormatBytes(m.bytes()), SweepOf(m)),
                "streams", Quantity::kCount, Quantity::kRate},
               VariantOf(m), std::max(m.streams(), 1U), m);
    if (m.streams() > streams[0]) return;
  }
  const std::optional<Marker> crossover = CrossoverOf(run, m);
  const auto size = static_cast<double>(m.bytes());
  Chart& bandwidth = charts.Add(
      {GpuPrefix(run, m) + "Bandwidth " + SweepOf(m), "size", Quantity::kBytes, Quantity::kRate},
      VariantOf(m), size, m);
  bandwidth.boundary = crossover;
  for (const v1::Device& device : run.environment().devices()) {
    const std::optional<double> raw = RawBytesPerSecond(NarrowestLink(device));
    if (raw && device.index() == m.gpu() && m.direction() != v1::DIRECTION_D2D)
      bandwidth.level = {DescribeLink(NarrowestLink(device)) + " limit", *raw};
  }
  Chart& time = charts.Add({GpuPrefix(run, m) + "Time for one copy " + SweepOf(m), "size",
                            Quantity::kBytes, Quantity::kSeconds},
                           VariantOf(m), size, m);
  time.boundary = crossover;
  time.report_only = true;
}

}  // namespace

extern const View kTransferView = {.name = v1::EXPERIMENT_TRANSFER,
                                   .tabulate = TabulateTransfer,
                                   .chart = ChartTransfer,
                                   .minor_findings = kMinorTransferFindings};

}  // namespace gpuferry::output
