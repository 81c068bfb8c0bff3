#include "lib/model/alike.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "lib/model/gpu_list.h"

namespace gpuferry {
namespace {

// A saved run can hold any number of findings, and the work has to stay linear.
constexpr size_t kMostCandidates = 64;

// The least and the greatest of each of a group's figures.
using Extremes = std::vector<std::pair<double, double>>;

// Widens `extremes` to take in the figures, unless two would no longer be alike.
bool Absorb(const std::vector<Magnitude>& figures, Extremes& extremes) {
  Extremes wider = extremes;
  for (size_t i = 0; i < figures.size(); ++i) {
    auto& [low, high] = wider[i];
    low = std::min(low, figures[i].value);
    high = std::max(high, figures[i].value);
    if (high - low > std::max(0.1 * std::abs(low), figures[i].slack)) return false;
  }
  extremes = std::move(wider);
  return true;
}

}  // namespace

void GpuItem::Add(std::string sentence, const std::map<std::string, double>& values) {
  std::erase_if(sentence, [](char c) { return absl::ascii_isdigit(c) || c == '.' || c == ','; });
  key += sentence;
  for (const auto& [name, value] : values) {
    if (!std::isfinite(value)) continue;
    key += "\n" + name;
    figures.push_back({value});
  }
}

std::vector<AlikeGroup> GroupAlike(const std::vector<GpuItem>& items) {
  std::vector<AlikeGroup> groups;
  std::vector<Extremes> extremes;
  std::map<std::pair<std::string_view, size_t>, std::vector<size_t>> by_key;
  for (size_t i = 0; i < items.size(); ++i) {
    const GpuItem& item = items[i];
    std::vector<size_t>& same_key = by_key[{item.key, item.figures.size()}];
    size_t place = groups.size();
    for (const size_t each : std::span(same_key).last(std::min(same_key.size(), kMostCandidates))) {
      if (!item.recurs && groups[each].gpus.contains(item.gpu)) continue;
      if (!Absorb(item.figures, extremes[each])) continue;
      place = each;
      break;
    }
    if (place == groups.size()) {
      same_key.push_back(place);
      groups.emplace_back();
      extremes.emplace_back();
      for (const Magnitude& figure : item.figures)
        extremes.back().emplace_back(figure.value, figure.value);
    }
    groups[place].gpus.insert(item.gpu);
    groups[place].members.push_back(i);
  }
  return groups;
}

std::string WithoutGpu(const std::string& sentence, uint32_t gpu) {
  const std::string name = GpusInWords({gpu});
  if (sentence.starts_with(name + ": ")) return sentence.substr(name.size() + 2);
  return sentence.starts_with(name + " ") ? sentence.substr(name.size()) : sentence;
}

std::string WithGpus(const std::string& rest, const std::set<uint32_t>& gpus) {
  if (!rest.starts_with(' ')) return GpusInWords(gpus) + ": " + rest;
  return GpusInWords(gpus) + (gpus.size() > 1 ? ": each" : "") + rest;
}

std::string SayOnce(const AlikeGroup& group, const std::vector<GpuItem>& items,
                    const std::vector<std::string>& sentences) {
  const std::string& first = sentences[group.members.front()];
  if (group.gpus.size() == 1 ||
      std::ranges::all_of(group.members, [&](size_t i) { return sentences[i] == first; }))
    return WithGpus(first, group.gpus);
  return fmt::format("{} (GPU {} shown):{}{}", GpusInWords(group.gpus),
                     items[group.members.front()].gpu, first.starts_with(' ') ? " it" : " ", first);
}

}  // namespace gpuferry
