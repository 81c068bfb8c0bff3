#include "lib/output/experiments/published.h"

#include <algorithm>
#include <map>

#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/run.h"

namespace gpuferry::output {
namespace {

constexpr std::string_view kNumbaQuestion =
    R"("Gain de vitesse négatif en utilisant Numba Vectorize target = 'cuda'", a question and its answers)";

// Fields and their values, spelled as flags are.
using Fields = std::map<std::string, std::string>;

Fields With(Fields fields, Fields more) {
  more.merge(fields);
  return more;
}

// The last that matches, so that a case measured again counts.
const v1::Measurement* Find(const v1::Run& run, uint32_t gpu, const Fields& fields) {
  const auto found = std::find_if(run.measurements().rbegin(), run.measurements().rend(),
                                  [&](const v1::Measurement& m) {
                                    return m.gpu() == gpu && IsMeasured(m) &&
                                           std::ranges::all_of(fields, [&](const auto& field) {
                                             return FieldText(m, field.first) == field.second;
                                           });
                                  });
  return found == run.measurements().rend() ? nullptr : &*found;
}

auto Time(Fields fields) {
  return [fields = std::move(fields)](const v1::Run& run, uint32_t gpu) {
    const v1::Measurement* m = Find(run, gpu, fields);
    return m == nullptr ? "" : TimeCell(*m);
  };
}

auto Speedup(Fields fast, Fields slow) {
  return [fast = std::move(fast), slow = std::move(slow)](const v1::Run& run, uint32_t gpu) {
    const v1::Measurement* a = Find(run, gpu, fast);
    const v1::Measurement* b = Find(run, gpu, slow);
    if (a == nullptr || b == nullptr) return Cell();
    const double speedup = b->median_seconds() / a->median_seconds();
    return Cell(FormatNumber(speedup) + "x", Magnitude{speedup});
  };
}

Cell Crossover(const v1::Run& run, uint32_t gpu) {
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == "crossover" && finding.gpu() == gpu &&
        SubjectOf(finding, "direction") == "h2d" && SubjectOf(finding, "call") == "blocking" &&
        finding.values().count("bytes") > 0)
      return {FormatQuantity(Quantity::kBytes, finding.values().at("bytes")),
              Magnitude{finding.values().at("bytes")}};
  }
  return "";
}

Published PinnedVsPageable() {
  const Fields large = {{"direction", "h2d"}, {"duplex", "false"}, {"engine", "copy"},
                        {"call", "blocking"}, {"streams", ""},     {"bytes", "100000000"}};
  return {R"("Python/CFFIでCUDAしてみる", a Japanese blog post)",
          "a K80 and a V100 on AWS",
          {{"pinned wins from, with blocking calls", "about 50 kB", Crossover},
           {"pinned against pageable, for large copies", "about 1.15x",
            Speedup(With(large, {{"memory", "pinned"}}), With(large, {{"memory", "pageable"}}))}}};
}

Published MatmulOverlap() {
  const Fields ten = {{"workload", "matmul"}, {"dtype", "float32"}, {"elements", "2621440"},
                      {"shape", "512x512"},   {"jobs", "10"},       {"duplex", "false"},
                      {"tuning", ""}};
  const auto strategy = [&](const char* name, const char* streams = "") {
    return Time(With(ten, {{"strategy", name}, {"streams", streams}}));
  };
  const auto phase = [&](const char* name) { return Time(With(ten, {{"phase", name}})); };
  return {R"("CUDA 通信と計算のオーバーラップを試した", exth.net/~tgbt/wordpress/2010/05/19/3155/)",
          "two cards, the second a GTX 285",
          {{"ten jobs, pageable", "22.2 ms / 32.6 ms", strategy("pageable")},
           {"ten jobs, pinned", "13.9 ms / 24.3 ms", strategy("pinned")},
           {"ten jobs, mapped", "80.2 ms / 228.4 ms", strategy("mapped")},
           {"ten jobs, default-stream", "9.52 ms / 21.3 ms", strategy("default-stream", "10")},
           {"one job's send, on the first card", "370 us", phase("send")},
           {"one job's compute, on the first card", "860 us", phase("compute")},
           {"one job's receive, on the first card", "180 us", phase("receive")}}};
}

Published VectorAdd() {
  const auto call = [](const char* elements, const char* strategy, const char* allocation) {
    return Time({{"workload", "add"},
                 {"dtype", "float32"},
                 {"iterations", "1"},
                 {"elements", elements},
                 {"strategy", strategy},
                 {"allocation", allocation}});
  };
  return {
      kNumbaQuestion,
      "single cold calls from Numba, on two machines",
      {{"32,000,000: one CPU thread, fresh output", "48 ms",
        call("32000000", "cpu-single", "fresh")},
       {"32,000,000: pageable copies, fresh output", "220 ms",
        call("32000000", "pageable", "fresh")},
       {"800,000: one CPU thread, fresh output", "3.3 ms", call("800000", "cpu-single", "fresh")},
       {"800,000: pageable copies, fresh output", "9.6 ms", call("800000", "pageable", "fresh")},
       {"800,000: the kernel alone", "245 us", call("800000", "resident", "once")}}};
}

Published Heat() {
  const Fields heat = {{"workload", "heat"},
                       {"dtype", "float32"},
                       {"shape", "2048x2048"},
                       {"iterations", "256"},
                       {"allocation", "once"}};
  return {
      kNumbaQuestion,
      "an unnamed GPU and CPU",
      {{"resident data against the CPU (here, on all threads)", "about 100x",
        Speedup(With(heat, {{"strategy", "resident"}}), With(heat, {{"strategy", "cpu-all"}}))}}};
}

}  // namespace

const Published& PublishedFor(std::string_view recipe) {
  static const std::map<std::string_view, Published> kAll = {
      {"pinned-vs-pageable", PinnedVsPageable()},
      {"matmul-overlap", MatmulOverlap()},
      {"vector-add", VectorAdd()},
      {"heat", Heat()},
      {"elementwise",
       {R"("Fondamentaux du calcul optimisé avec Python CUDA", notes on NVIDIA's course)"}},
      {"big-file", {R"("CUDA Host<->Device cudaHostGetDevicePointer", a Korean blog post)"}}};
  static const Published kNone;
  const auto found = kAll.find(recipe);
  return found == kAll.end() ? kNone : found->second;
}

void TabulatePublished(const v1::Run& run, Tables& tables) {
  const Published& published = PublishedFor(run.spec().recipe());
  const std::string title =
      fmt::format("Published for {}. Source: {}", published.source, published.write_up);
  for (const v1::Device& device : run.environment().devices()) {
    for (const PublishedFigure& figure : published.figures) {
      const Cell measured = figure.measured(run, device.index());
      if (measured.text.empty()) continue;
      Pivot& table = tables.Of(device.index(), title, {"figure"}, Role::kBeside);
      table.Put({std::string(figure.name)}, {"published"}, std::string(figure.value));
      table.Put({std::string(figure.name)}, {"this run"}, measured);
    }
  }
}

}  // namespace gpuferry::output
