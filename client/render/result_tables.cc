#include "client/render/result_tables.h"

#include <algorithm>
#include <deque>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/cases.h"
#include "common/model/checks.h"
#include "common/model/names.h"
#include "common/model/run.h"

namespace gpuferry {
namespace {

// Pivots by title, in the order of their first use.
class Tables {
 public:
  Pivot& At(const std::string& title, const std::string& corner) {
    const auto found = std::ranges::find_if(
        pivots_, [&](const Pivot& pivot) { return pivot.grid().title == title; });
    return found != pivots_.end() ? *found : pivots_.emplace_back(title, corner);
  }

  std::vector<Grid> Grids() const {
    std::vector<Grid> grids;
    grids.reserve(pivots_.size());
    for (const Pivot& pivot : pivots_) grids.push_back(pivot.grid());
    return grids;
  }

 private:
  std::deque<Pivot> pivots_;
};

// A figure, or what there is instead. A star marks one taken beside another process.
Cell Shown(const v1::Measurement& m, const std::string& figure) {
  if (m.status() == v1::MEASUREMENT_STATUS_FAILED) return {"WRONG DATA", Colour::kRed};
  if (!IsMeasured(m)) return "-";
  return m.disturbed() ? Cell(figure + "*", Colour::kYellow) : Cell(figure);
}

Cell Time(const v1::Measurement& m) { return Shown(m, FormatSeconds(m.median_seconds())); }

Cell Rate(const v1::Measurement& m) { return Shown(m, FormatNumber(m.bytes_per_second() / 1e9)); }

std::string Uncertainty(const v1::Measurement& m) {
  if (!m.has_ci_low_seconds()) return "";
  return fmt::format("{:.1f}%",
                     (m.ci_high_seconds() - m.ci_low_seconds()) / 2 / m.median_seconds() * 100);
}

void AddTransfer(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  Pivot& table = tables.At(SweepOf(run, m), "size");
  const auto put = [&](const std::string& column, Cell cell) {
    table.Put(FormatBytes(m.bytes()), column, std::move(cell), std::to_string(m.bytes()));
  };
  put(VariantOf(m) + " GB/s", Rate(m));
  // Headings that read alike are told apart by characters that are not shown.
  const std::string hidden = "\n" + VariantOf(m);
  put("time" + hidden, IsMeasured(m) ? FormatSeconds(m.median_seconds()) : "");
  put("+/-" + hidden, Uncertainty(m));
}

const v1::Measurement* SerialPinned(const v1::Run& run, const v1::Measurement& m) {
  const auto found = std::ranges::find_if(run.measurements(), [&](const v1::Measurement& other) {
    return other.strategy() == v1::STRATEGY_PINNED && other.gpu() == m.gpu() &&
           other.elements() == m.elements() && IsMeasured(other);
  });
  return found == run.measurements().end() ? nullptr : &*found;
}

void AddOverlap(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  if (m.tuning() == v1::TUNING_TRIAL) return;
  const bool advice = m.experiment() == v1::EXPERIMENT_ADVISE;
  const std::string work = advice ? ""
                                  : fmt::format("{} {}, {} elements: ", NameOf(m.dtype()),
                                                NameOf(m.workload()), FormatCount(m.elements()));
  if (m.has_phase()) {
    Pivot& table = tables.At(
        GpuPrefix(run, m) + work + (advice ? "each step alone" : "one job's phases alone"),
        "phase");
    const std::string row = NameOf(m.phase()) + (m.duplex() ? " in duplex" : "");
    table.Put(row, "time", Time(m));
    table.Put(row, "+/-", Uncertainty(m));
    table.Put(row, "GB/s", m.phase() == v1::PHASE_COMPUTE ? "" : Rate(m));
    return;
  }
  const std::string what = m.has_tuning() ? "the best settings, measured again"
                           : advice       ? "one run, without set-up"
                                          : Counted(m.jobs(), "job");
  Pivot& table = tables.At(GpuPrefix(run, m) + work + what, "strategy");
  const auto put = [&](const std::string& column, Cell cell) {
    table.Put(NameOf(m.strategy()), column, std::move(cell), CaseKey(m));
  };
  put("chunks", advice || m.has_tuning() ? std::to_string(m.jobs()) : "");
  put("width", m.has_streams() ? std::to_string(m.streams()) : "");
  put("time", Time(m));
  put("+/-", Uncertainty(m));
  const v1::Measurement* pinned = SerialPinned(run, m);
  put("speed-up", pinned != nullptr && IsMeasured(m)
                      ? fmt::format("{:.2f}x", pinned->median_seconds() / m.median_seconds())
                      : "");
  put("model", m.has_predicted_seconds() ? FormatSeconds(m.predicted_seconds()) : "");
  put("ideal", m.has_ideal_seconds() ? FormatSeconds(m.ideal_seconds()) : "");
}

void AddOffload(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  const bool iterated = run.spec().offload().iterations_size() > 1 || m.iterations() > 1;
  const std::string title = fmt::format(
      "{}{} {}{}", GpuPrefix(run, m), NameOf(m.dtype()), NameOf(m.workload()),
      m.allocation() == v1::ALLOCATION_EACH_CALL ? ", output allocated on each call" : "");
  tables.At(title, iterated ? "elements x steps" : "elements")
      .Put(FormatCount(m.elements()) + (iterated ? fmt::format(" x {}", m.iterations()) : ""),
           NameOf(m.strategy()), Time(m));
}

void AddFile(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  if (m.phase() == v1::PHASE_WRITE) return;
  Pivot& table =
      tables.At(fmt::format("{}{} from the file, through the GPU and back to host memory",
                            GpuPrefix(run, m), FormatBytes(m.bytes())),
                "strategy");
  if (m.has_phase())
    return table.Put(NameOf(m.strategy()), m.phase() == v1::PHASE_SETUP ? "set-up" : "from disk",
                     Time(m));
  table.Put(NameOf(m.strategy()), Counted(m.iterations(), "pass"), Time(m));
  table.Put(NameOf(m.strategy()), fmt::format("GB/s\n{}", m.iterations()), Rate(m));
}

void AddTopology(const v1::Measurement& m, Tables& tables) {
  const std::string gpu = std::to_string(m.gpu());
  const std::string way = NameOf(m.direction());
  if (m.has_peer_access()) {
    Pivot& table = tables.At(
        fmt::format("GB/s from GPU to GPU, {} peer access", m.peer_access() ? "with" : "without"),
        "from");
    return table.Put(gpu, fmt::format("to {}", m.peer_gpu()), Rate(m));
  }
  if (m.has_peer_gpu())
    return tables.At("h2d GB/s while one other GPU copies", "GPU")
        .Put(gpu, fmt::format("beside {}", m.peer_gpu()), Rate(m));
  if (m.has_numa_node())
    return tables.At("GB/s by NUMA node", "GPU")
        .Put(gpu, fmt::format("{} node {}", way, m.numa_node()), Rate(m));
  tables.At("GB/s alone and all at once", "GPU")
      .Put(gpu, way + (m.all_at_once() ? " together" : " alone"), Rate(m));
}

void AddCheck(const v1::Measurement& m, Tables& tables) {
  if (m.has_numa_node()) return AddTopology(m, tables);
  Pivot& table = tables.At("GB/s to the GPU (h2d) and back (d2h)", "GPU");
  const std::string gpu = std::to_string(m.gpu());
  for (const char* column : {"h2d", "d2h", "duplex h2d", "duplex d2h", "pageable h2d",
                             "pageable d2h", "latency", "overlap"})
    table.Reserve(column);
  if (m.strategy() == v1::STRATEGY_LANES)
    table.Put(gpu, "overlap",
              Shown(m, fmt::format("{:.0f}%", 100 * m.ideal_seconds() / m.median_seconds())));
  if (m.bytes() == kCheckLatencyBytes && m.direction() == v1::DIRECTION_H2D)
    table.Put(gpu, "latency", Time(m));
  if (!m.has_direction() || m.bytes() == kCheckLatencyBytes) return;
  table.Put(
      gpu,
      fmt::format("{}{}{}", m.duplex() ? "duplex " : "",
                  m.memory() == v1::MEMORY_PAGEABLE ? "pageable " : "", NameOf(m.direction())),
      Rate(m));
}

// Fixes the order of a matrix's columns, which its empty diagonal would upset.
void ReserveMatrixColumns(const v1::Run& run, Tables& tables) {
  if (run.environment().devices_size() < 2) return;
  tables.At("GB/s alone and all at once", "GPU");
  for (const v1::Device& device : run.environment().devices()) {
    tables.At("h2d GB/s while one other GPU copies", "GPU")
        .Reserve(fmt::format("beside {}", device.index()));
    for (const char* access : {"with", "without"})
      tables.At(fmt::format("GB/s from GPU to GPU, {} peer access", access), "from")
          .Reserve(fmt::format("to {}", device.index()));
  }
}

}  // namespace

std::string GpuPrefix(const v1::Run& run, const v1::Measurement& m) {
  return run.environment().devices_size() > 1 && m.has_gpu() ? fmt::format("GPU {}: ", m.gpu())
                                                             : "";
}

std::string VariantOf(const v1::Measurement& m) {
  std::string variant = m.has_memory() ? NameOf(m.memory()) : "device";
  if (m.engine() > v1::ENGINE_COPY) variant += " " + NameOf(m.engine());
  return variant;
}

std::string SweepOf(const v1::Run& run, const v1::Measurement& m) {
  return fmt::format("{}{}{}, {} calls, {} clock", GpuPrefix(run, m), NameOf(m.direction()),
                     m.duplex() ? " in duplex" : "", NameOf(m.call()), NameOf(m.clock()));
}

std::vector<Grid> ResultTables(const v1::Run& run) {
  Tables tables;
  if (run.spec().has_topology()) ReserveMatrixColumns(run, tables);
  for (const v1::Measurement& m : run.measurements()) {
    switch (m.experiment()) {
      case v1::EXPERIMENT_TRANSFER:
        AddTransfer(run, m, tables);
        break;
      case v1::EXPERIMENT_OVERLAP:
      case v1::EXPERIMENT_ADVISE:
        AddOverlap(run, m, tables);
        break;
      case v1::EXPERIMENT_OFFLOAD:
        AddOffload(run, m, tables);
        break;
      case v1::EXPERIMENT_FILE:
        AddFile(run, m, tables);
        break;
      case v1::EXPERIMENT_CHECK:
        AddCheck(m, tables);
        break;
      case v1::EXPERIMENT_TOPOLOGY:
        AddTopology(m, tables);
        break;
      default:
        tables.At(GpuPrefix(run, m) + NameOf(m.experiment()), "case")
            .Put(DescribeCase(m), "time", Time(m), CaseKey(m));
    }
  }
  std::vector<Grid> grids = tables.Grids();
  std::erase_if(grids, [](const Grid& grid) { return grid.rows.empty(); });
  for (Grid& grid : grids) {
    for (std::string& heading : grid.headings) heading = heading.substr(0, heading.find('\n'));
  }
  return grids;
}

}  // namespace gpuferry
