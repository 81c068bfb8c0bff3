#include "lib/analysis/fleet/matching.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "lib/model/cases.h"
#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/links.h"

namespace gpuferry::fleet {
namespace {

// What is known on both sides, and differs.
std::vector<std::string> ChangesOf(const GpuPair& pair) {
  const v1::Environment& was = pair.before.host->run().environment();
  const v1::Environment& is = pair.after.host->run().environment();
  std::vector<std::string> changes;
  const auto note = [&](std::string_view what, const std::string& from, const std::string& to) {
    if (from != to && !from.empty() && !to.empty())
      changes.push_back(fmt::format("{} {} to {}", what, from, to));
  };
  note("driver", was.driver_version(), is.driver_version());
  note("kernel", was.kernel(), is.kernel());
  const v1::Device& old_gpu = *pair.before.device;
  const v1::Device& new_gpu = *pair.after.device;
  if (!IsSameLink(NarrowestLink(old_gpu), NarrowestLink(new_gpu)))
    note("link", DescribeLink(NarrowestLink(old_gpu)), DescribeLink(NarrowestLink(new_gpu)));
  note("VBIOS", old_gpu.vbios_version(), new_gpu.vbios_version());
  note("IOMMU", old_gpu.iommu_type(), new_gpu.iommu_type());
  note("CPU", was.cpu(), is.cpu());
  note("gpuferry", was.gpuferry_version(), is.gpuferry_version());
  return changes;
}

}  // namespace

bool WasRepaired(const GpuPair& pair) {
  const v1::Finding* was = VerdictOn(pair.before.host->run(), pair.before.device->index());
  const v1::Finding* is = VerdictOn(pair.after.host->run(), pair.after.device->index());
  return was != nullptr && is != nullptr && NeedsAction(was->verdict(), was->likely_cause()) &&
         is->verdict() == v1::VERDICT_PASS;
}

Matching::Matching(const FleetDigest& before, const FleetDigest& after, const Pairing& pairing) {
  std::unordered_map<std::string, uint32_t> numbers;
  for (const v1::Measurement& m : after.cases) numbers.emplace(CaseKey(m), numbers.size());
  // A case that only the earlier runs have gets a slot that nothing reads.
  std::vector<uint32_t> renumbered;
  renumbered.reserve(before.cases.size());
  for (const v1::Measurement& m : before.cases)
    renumbered.push_back(numbers.try_emplace(CaseKey(m), after.cases.size()).first->second);
  std::vector<std::pair<const GpuPair*, const Timing*>> earlier(after.cases.size() + 1);
  std::vector<size_t> reach(after.cases.size());
  std::set<uint32_t> nodes;
  std::set<std::pair<uint32_t, uint32_t>> places;
  for (const GpuPair& pair : pairing.pairs) {
    for (const Timing& timing : pair.before.host->timings) {
      if (timing.gpu == pair.before.device->index())
        earlier[renumbered[timing.case_number]] = {&pair, &timing};
    }
    Matched& matched = pairs.emplace_back(Matched{&pair, ChangesOf(pair)});
    for (const Timing& is : pair.after.host->timings) {
      const auto& [owner, was] = earlier[is.case_number];
      if (is.gpu != pair.after.device->index() || owner != &pair) continue;
      matched.disturbed = matched.disturbed || was->disturbed || is.disturbed;
      matched.same_run =
          pair.before.host->run().id() == pair.after.host->run().id() && was->seconds == is.seconds;
      if (was->disturbed || is.disturbed || matched.same_run) continue;
      matched.times.push_back(
          {is.case_number,
           {pair.after.host->node, static_cast<float>(std::log(was->seconds)),
            static_cast<float>(std::log(is.seconds)), std::hypot(was->deviation, is.deviation)}});
      ++reach[is.case_number];
    }
    times += matched.times.size();
    if (matched.times.empty()) continue;
    nodes.insert(pair.after.host->node);
    places.emplace(pair.after.host->node, pair.after.device->index());
  }
  std::ranges::stable_sort(pairs, {},
                           [](const Matched& matched) { return matched.pair->after.host->node; });
  hosts = static_cast<uint32_t>(nodes.size());
  gpus = static_cast<uint32_t>(places.size());
  if (times == 0) return;
  // Any case that most GPUs have will do.
  const size_t most = std::ranges::max(reach);
  for (size_t& count : reach) count = 2 * count > most ? 1 : 0;
  headline = after.Headline(reach);
}

std::vector<MatchedGroup> Matching::Groups() const {
  std::map<std::pair<std::string, std::string>, std::vector<const Matched*>> members;
  for (const Matched& matched : pairs) {
    if (matched.times.empty() || WasRepaired(*matched.pair)) continue;
    for (const std::string& model : std::set{std::string(), matched.pair->after.device->name()}) {
      members[{model, ""}].push_back(&matched);
      for (const std::string& change : matched.changes)
        members[{model, change}].push_back(&matched);
      if (matched.changes.empty()) members[{model, "nothing"}].push_back(&matched);
    }
  }
  std::map<std::vector<const Matched*>, MatchedGroup> distinct;
  for (auto& [key, list] : members) {
    MatchedGroup& group = distinct[list];
    group.members = list;
    if (!key.first.empty()) group.model = key.first;
    if (!key.second.empty() && std::ranges::count(group.changes, key.second) == 0)
      group.changes.push_back(key.second);
  }
  std::vector<MatchedGroup> groups;
  groups.reserve(distinct.size());
  for (auto& [list, group] : distinct) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(),
                           [](const MatchedGroup& group) { return group.members.size(); });
  return groups;
}

}  // namespace gpuferry::fleet
