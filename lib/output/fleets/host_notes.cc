#include "lib/output/fleets/host_notes.h"

#include <fmt/format.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/gpu_list.h"

namespace gpuferry::output {
namespace {

constexpr size_t kMostNodesInNote = 5;
constexpr size_t kMostNotes = 12;

}  // namespace

void HostNotes::Add(const std::string& node, std::optional<uint32_t> gpu, const std::string& text) {
  const auto [place, added] = position_of_text_.try_emplace(text, notes_.size());
  if (added) notes_.push_back({text});
  Note& note = notes_[place->second];
  if (note.nodes.empty() || note.nodes.back().first != node) note.nodes.push_back({node, {}});
  if (gpu) note.nodes.back().second.insert(*gpu);
  nodes_.insert(node);
}

std::string HostNotes::Render(const Terminal& terminal, bool details) const {
  if (notes_.empty()) return "";
  std::string text = "\n" + terminal.Paint(Colour::kBold, terminal.Wrap("", title_));
  const size_t shown = details ? notes_.size() : std::min(notes_.size(), kMostNotes);
  for (size_t i = 0; i < shown; ++i) {
    std::vector<std::string> names;
    for (const auto& [node, gpus] : notes_[i].nodes)
      names.push_back(gpus.empty() ? node : node + " " + GpusInWords(gpus));
    text +=
        terminal.Wrap("  - ", Printable(SomeInWords(names, details ? SIZE_MAX : kMostNodesInNote) +
                                        ": " + notes_[i].text));
  }
  if (shown < notes_.size())
    text += terminal.Wrap("  ", fmt::format("--details lists {} more.", notes_.size() - shown));
  return text;
}

}  // namespace gpuferry::output
