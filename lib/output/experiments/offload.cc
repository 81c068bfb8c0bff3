#include <absl/strings/str_replace.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/shapes.h"
#include "lib/output/experiments/view.h"

namespace gpuferry::output {
namespace {

std::string WorkOf(const v1::Measurement& m) {
  return fmt::format("{} {}", NameOf(m.dtype()), NameOf(m.workload()));
}

// With several workloads or types, one table says what would take a dozen findings.
void TabulateLosses(const v1::Run& run, Tables& tables) {
  const v1::OffloadSpec& spec = run.spec().offload();
  if (spec.workloads_size() < 2 && spec.dtypes_size() < 2) return;
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() != "gpu_loses") continue;
    const auto elements = [&](const char* name) {
      return FormatQuantity(Quantity::kCount,
                            finding.values().count(name) > 0 ? finding.values().at(name) : 0);
    };
    const std::string first = elements("first_elements");
    const std::string last = elements("last_elements");
    tables
        .Of(finding.gpu(), "Numbers of elements at which the GPU loses to the CPU, by cause",
            {"workload"})
        .Append({SubjectOf(finding, "dtype") + " " + SubjectOf(finding, "workload")},
                {absl::StrReplaceAll(SubjectOf(finding, "cause"), {{"-", " "}})},
                first == last ? first : fmt::format("{} to {}", first, last));
  }
}

std::string_view OutputOf(const v1::Measurement& m) {
  switch (m.allocation()) {
    case v1::ALLOCATION_EACH_CALL:
      return ", output allocated on each call";
    case v1::ALLOCATION_FRESH:
      return ", output in fresh pages";
    case v1::ALLOCATION_FRESH_HUGE:
      return ", output in fresh huge pages";
    default:
      return "";
  }
}

void TabulateOffload(const v1::Run& run, const v1::Measurement& m, Tables& tables) {
  const v1::OffloadSpec& spec = run.spec().offload();
  const bool iterated = spec.iterations_size() > 1 || m.iterations() > 1;
  const bool detail = m.allocation() == v1::ALLOCATION_EACH_CALL && spec.allocations_size() > 1;
  const std::string& shape = m.shape();
  const std::string heading = shape.empty() ? "elements" : "shape";
  const std::string row = (shape.empty() ? FormatCount(m.elements()) : shape) +
                          (iterated ? fmt::format(" / {}", m.iterations()) : "");
  tables
      .Of(m.gpu(), fmt::format("Time for {} by strategy{}", WorkOf(m), OutputOf(m)),
          {iterated ? heading + " / steps" : heading, Align::kRight},
          detail ? Role::kDetail : Role::kSweep)
      .Put({row}, {NameOf(m.strategy())}, TimeCell(m));
}

void ChartOffload(const v1::Run& run, const v1::Measurement& m, Charts& charts) {
  const std::string work = GpuPrefix(run, m) + WorkOf(m) + std::string(OutputOf(m));
  charts.Add({fmt::format("Break-even by size: {}, {}", work, Counted(m.iterations(), "iteration")),
              "elements", Quantity::kCount, Quantity::kSeconds},
             NameOf(m.strategy()), static_cast<double>(m.elements()), m);
  charts.Add({fmt::format("Break-even by iterations: {}, {}", work, SizeInWords(m)), "iterations",
              Quantity::kCount, Quantity::kSeconds},
             NameOf(m.strategy()), m.iterations(), m);
}

}  // namespace

extern const View kOffloadView = {.name = v1::EXPERIMENT_OFFLOAD,
                                  .prepare_tables = TabulateLosses,
                                  .tabulate = TabulateOffload,
                                  .chart = ChartOffload};

}  // namespace gpuferry::output
