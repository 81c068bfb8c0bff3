#include <algorithm>
#include <map>
#include <optional>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/output/runs/run_summary.h"

namespace gpuferry::output {
namespace {

// Plain copies stand for a direction, if there are any.
auto Plainness(const v1::Measurement& m) {
  return std::tuple(!m.duplex() && !m.all_at_once(), !m.has_peer_gpu(),
                    m.engine() != v1::ENGINE_KERNEL);
}

bool IsSameKind(const v1::Measurement& a, const v1::Measurement& b) {
  return Plainness(a) == Plainness(b) && a.memory() == b.memory() && a.duplex() == b.duplex();
}

// "pinned copies", or "duplex pinned kernel copies".
std::string KindInWords(const v1::Measurement& m) {
  std::string words = m.duplex() ? "duplex " : m.all_at_once() ? "simultaneous " : "";
  if (m.has_memory()) words += NameOf(m.memory()) + " ";
  return words + (m.engine() == v1::ENGINE_KERNEL ? "kernel copies" : "copies");
}

std::string WayInWords(const v1::Measurement& m) {
  if (m.direction() == v1::DIRECTION_H2D) return "to the GPU";
  if (m.direction() == v1::DIRECTION_D2H) return "from the GPU";
  return m.has_peer_gpu() ? "between GPUs" : "within GPU memory";
}

struct Summary {
  std::string kind;
  std::string rates;
};

// Each GPU's best rate in one kind of copy.
std::optional<Summary> Summarise(const v1::Run& run, v1::Direction direction) {
  std::vector<const v1::Measurement*> figures;
  for (const v1::Measurement& m : run.measurements()) {
    if (IsMeasured(m) && m.direction() == direction) figures.push_back(&m);
  }
  if (figures.empty()) return std::nullopt;
  const v1::Measurement& best = *std::ranges::max(figures, {}, [](const v1::Measurement* m) {
    return std::pair(Plainness(*m), m->bytes_per_second());
  });
  std::map<uint32_t, double> peaks;
  for (const v1::Measurement* m : figures) {
    if (IsSameKind(*m, best)) peaks[m->gpu()] = std::max(peaks[m->gpu()], m->bytes_per_second());
  }
  const auto [slowest, least] =
      *std::ranges::min_element(peaks, {}, [](auto peak) { return peak.second; });
  const std::string low = FormatRate(least);
  const std::string high = FormatRate(best.bytes_per_second());
  return Summary{KindInWords(best), low == high ? fmt::format("{} {}", high, WayInWords(best))
                                                : fmt::format("{} (GPU {}) to {} {}", low, slowest,
                                                              high, WayInWords(best))};
}

}  // namespace

std::vector<std::string> WhatWasImported(const v1::Run& run) {
  std::vector<std::pair<std::string, std::vector<std::string>>> kinds;
  for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H, v1::DIRECTION_D2D}) {
    const std::optional<Summary> summary = Summarise(run, direction);
    if (!summary) continue;
    if (kinds.empty() || kinds.back().first != summary->kind) kinds.push_back({summary->kind, {}});
    kinds.back().second.push_back(summary->rates);
  }
  std::vector<std::string> sentences;
  sentences.reserve(kinds.size());
  for (const auto& [kind, rates] : kinds) {
    sentences.push_back(fmt::format("{} {} reached {}.",
                                    sentences.empty() ? run.imported_from() + "'s" : "Its", kind,
                                    ListInWords(rates)));
  }
  return sentences;
}

}  // namespace gpuferry::output
