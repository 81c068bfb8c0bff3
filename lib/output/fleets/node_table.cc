#include "lib/output/fleets/node_table.h"

#include <fmt/format.h>

#include "lib/base/text.h"
#include "lib/model/gpu_list.h"

namespace gpuferry::output {

void NodeTable::Add(int state, const std::string& node, std::optional<uint32_t> gpu,
                    const std::string& note) {
  Notes& notes = notes_[state];
  Nodes& nodes = notes.nodes[note];
  if (nodes.empty()) notes.texts.push_back(note);
  if (nodes.empty() || nodes.back().first != node) nodes.push_back({node, {}});
  if (gpu) nodes.back().second.insert(*gpu);
  notes.names.insert(node);
}

size_t NodeTable::NodesIn(int state) const {
  return notes_.contains(state) ? notes_.at(state).names.size() : 0;
}

std::string NodeTable::CountsInWords() const {
  std::vector<std::string> counts;
  for (const State& state : states_) {
    if (const size_t nodes = NodesIn(state.value); nodes > 0 && !state.detail)
      counts.push_back(fmt::format("{} ({})", state.name, Counted(nodes, "node")));
  }
  return ListInWords(counts);
}

Section NodeTable::AsSection(const LayoutLimits& limits) const {
  constexpr size_t kMostNames = 5;
  constexpr size_t kMostRowsInState = 20;
  Section section{.table = {.columns = {{"state"}, {"nodes"}, {"note"}}}};
  for (const State& state : states_) {
    if (!notes_.contains(state.value) || (state.detail && !limits.details)) continue;
    const Notes& notes = notes_.at(state.value);
    const size_t shown = std::min(notes.texts.size(), limits.Most(kMostRowsInState));
    for (const std::string& note : std::span(notes.texts).first(shown)) {
      std::vector<std::string> names;
      for (const auto& [node, gpus] : notes.nodes.at(note))
        names.push_back(gpus.empty() ? node : node + " " + GpusInWords(gpus));
      section.table.rows.push_back({Cell(std::string(state.name), state.colour),
                                    SomeInWords(names, limits.Most(kMostNames)), note});
    }
    if (shown < notes.texts.size()) {
      section.notes.emplace_back(fmt::format(
          "--details adds {} for '{}'.", Counted(notes.texts.size() - shown, "row"), state.name));
    }
  }
  return section;
}

}  // namespace gpuferry::output
