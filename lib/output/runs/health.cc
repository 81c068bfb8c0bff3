#include "lib/output/runs/health.h"

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "lib/base/text.h"
#include "lib/model/alike.h"
#include "lib/model/causes.h"
#include "lib/model/gpu_list.h"
#include "lib/model/times.h"

namespace gpuferry::output {
namespace {

std::string SpellInWords(const v1::GpuHealth& gpu) {
  const v1::BadSpell& spell = gpu.spell();
  std::string text =
      fmt::format("{} {} {}", SummaryOf(spell.cause()).words, gpu.needs_action() ? "since" : "from",
                  FormatTime(spell.start_time()));
  if (spell.has_end_time()) text += " to " + FormatTime(spell.end_time());
  text += spell.has_run_id() ? fmt::format(", first found by {}.", spell.run_id()) : ".";
  if (!spell.changes().empty()) text += " What changed: " + ChangesInWords(spell.changes()) + ".";
  if (!gpu.has_cleared()) return text;
  return fmt::format("{} Last cleared by {} at {}.", text, gpu.cleared().user(),
                     FormatTime(gpu.cleared().time()));
}

}  // namespace

std::string StandingFaults(const GpuHealths& gpus) {
  GpuHealths unfit;
  for (const v1::GpuHealth& gpu : gpus) {
    if (gpu.fitness() == v1::FITNESS_UNFIT) *unfit.Add() = gpu;
  }
  if (unfit.empty()) return "";
  const auto start_of = [](const v1::GpuHealth& gpu) { return gpu.spell().start_time().seconds(); };
  return fmt::format("unfit since {}: {}; {}.",
                     FormatTime(std::ranges::min(unfit, {}, start_of).spell().start_time()),
                     CausesByGpu(unfit), RemedyFor(std::ranges::min(unfit, {}, Urgency)));
}

Section SpellsOf(const v1::Health& node) {
  std::vector<GpuItem> items;
  std::vector<std::string> stories;
  for (const GpuHealths* gpus : {&node.gpus(), &node.removed_gpus()}) {
    for (const v1::GpuHealth& gpu : *gpus) {
      if (!gpu.has_spell()) continue;
      stories.push_back(SpellInWords(gpu));
      items.push_back(
          {gpu.index(), fmt::format("{} {} {} {}", gpu.spell().run_id(), int{gpu.spell().cause()},
                                    gpu.needs_action(), gpu.cleared().time().seconds())});
    }
  }
  Section section;
  for (const AlikeGroup& alike : GroupAlike(items))
    section.notes.emplace_back(SayOnce(alike, items, stories));
  return section;
}

std::string ChangesInWords(const google::protobuf::RepeatedPtrField<v1::Difference>& changes) {
  return absl::StrJoin(changes, "; ", [](std::string* text, const v1::Difference& change) {
    *text += fmt::format("{} {} to {}", change.what(), change.before(), change.after());
  });
}

std::string CausesByGpu(const GpuHealths& gpus) {
  std::map<int, std::pair<v1::Cause, std::set<uint32_t>>> by_severity;
  for (const v1::GpuHealth& gpu : gpus) {
    auto& [cause, numbers] = by_severity[SeverityRank(gpu.cause())];
    cause = gpu.cause();
    numbers.insert(gpu.index());
  }
  std::vector<std::string> parts;
  parts.reserve(by_severity.size());
  for (const auto& [rank, each] : by_severity)
    parts.push_back(fmt::format("{} ({})", SummaryOf(each.first).words, GpusInWords(each.second)));
  return ListInWords(parts);
}

}  // namespace gpuferry::output
