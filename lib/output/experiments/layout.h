// Table and chart builders for views.
#pragma once

#include <deque>

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/chart.h"
#include "lib/output/document/grid.h"

namespace gpuferry::output {

// When a table is shown. --details shows all but a summary, in full.
enum class Role {
  kMain,
  // A main table with a row for each size or count, of which some may be left out.
  kSweep,
  kDetail,
  // A sweep that stands in for tables of detail.
  kSummary,
  // A main table that follows the first, so that there is room for it.
  kBeside,
};

struct RunTable {
  Grid grid;
  Role role = Role::kMain;
  // Set if the table is one GPU's, and the run has several. The title does not name it.
  std::optional<uint32_t> gpu;
};

// A run's tables, by title, in the order of their first use.
class Tables {
 public:
  explicit Tables(const v1::Run& run);

  // What a strategy's speed-up is against: serial pinned copies of the same work. May be null.
  const v1::Measurement* SerialPinned(const v1::Measurement& m) const;

  // The table of that title, which is added if need be. `first` is its column of row names.
  Pivot& At(const std::string& title, const Column& first, Role role = Role::kMain);
  // The same for a table that each GPU has.
  Pivot& Of(uint32_t gpu, const std::string& title, const Column& first, Role role = Role::kMain);
  // Those that have rows.
  std::vector<RunTable> All() const;

 private:
  struct Entry {
    Pivot pivot;
    Role role;
    std::optional<uint32_t> gpu;
  };

  Pivot& Find(std::optional<uint32_t> gpu, const std::string& title, const Column& first,
              Role role);

  const bool several_gpus_;
  std::deque<Entry> entries_;
  std::map<std::pair<std::optional<uint32_t>, std::string>, size_t> places_;
  // By GPU, elements, and shape or kernel.
  std::multimap<std::tuple<uint32_t, uint64_t, std::string>, const v1::Measurement*> serial_pinned_;
};

// A run's charts, likewise.
class Charts {
 public:
  // Adds the measurement's rate or time at `x` to the chart of that title, which starts as `blank`.
  Chart& Add(Chart blank, const std::string& series, double x, const v1::Measurement& m);
  // Those that have a curve of several points.
  std::vector<Chart> Take();

 private:
  std::vector<Chart> charts_;
  std::map<std::string, size_t> by_title_;
};

// `figure`, or a mark for a skipped or failed case. A star follows a disturbed one.
Cell FigureCell(const v1::Measurement& m, Cell figure);
Cell SecondsCell(double seconds);
Cell TimeCell(const v1::Measurement& m);
// In GB/s.
Cell RateCell(const v1::Measurement& m);
// Half the width of the median's interval, such as "0.4%".
Cell Uncertainty(const v1::Measurement& m);
Cell SpeedupCell(const v1::Measurement& m, const v1::Measurement& against);
// "GPU 1: " if the run has several.
std::string GpuPrefix(const v1::Run& run, const v1::Measurement& m);

// A row for one phase measured alone.
void TabulatePhase(const std::string& title, const v1::Measurement& m, Tables& tables);
// A row for one overlap strategy, with its speed-up over serial pinned copies.
void TabulateStrategy(const std::string& title, const v1::Measurement& m, bool show_chunks,
                      Tables& tables, Role role = Role::kMain);
// For headings: "to GPU", "from GPU" or "within GPU".
std::string WayOf(const v1::Measurement& m);
// A cell for a copy to or from one NUMA node.
void TabulateNode(const v1::Measurement& m, Tables& tables);

}  // namespace gpuferry::output
