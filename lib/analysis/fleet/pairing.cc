#include "lib/analysis/fleet/pairing.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "lib/model/checks.h"
#include "lib/model/run.h"

namespace gpuferry::fleet {
namespace {

struct Entry {
  GpuOfRun gpu;
  std::string identity;
  std::string kind;
  std::string_view node;
  const Entry* partner = nullptr;
};

// Imported output may have no UUID, and then the GPU is known by its place.
std::string IdentityOf(const FleetDigest& fleet, const HostDigest& host, const v1::Device& gpu) {
  return gpu.uuid().empty() ? fmt::format("{}\n{}", fleet.nodes[host.node], gpu.index())
                            : gpu.uuid();
}

std::vector<Entry> EntriesOf(const FleetDigest& fleet) {
  std::vector<Entry> entries;
  for (const HostDigest& host : fleet.hosts) {
    const std::string kind = KindOf(host.run());
    for (const v1::Device& gpu : host.run().environment().devices()) {
      if (!IsLost(gpu))
        entries.push_back(
            {{&host, &gpu}, IdentityOf(fleet, host, gpu), kind, fleet.nodes[host.node]});
    }
  }
  return entries;
}

// Oldest first.
std::vector<Entry*> Unpaired(std::vector<Entry>& entries) {
  std::vector<Entry*> left;
  for (Entry& entry : entries) {
    if (entry.partner == nullptr) left.push_back(&entry);
  }
  std::ranges::stable_sort(
      left, {}, [](const Entry* entry) { return entry->gpu.host->run().end_time().seconds(); });
  return left;
}

void PairBy(std::string (*key)(const Entry&), std::vector<Entry>& before,
            std::vector<Entry>& after) {
  std::unordered_map<std::string, std::vector<Entry*>> waiting;
  for (Entry* entry : Unpaired(before)) waiting[key(*entry)].push_back(entry);
  const std::vector<Entry*> later = Unpaired(after);
  for (auto entry = later.rbegin(); entry != later.rend(); ++entry) {
    std::vector<Entry*>& candidates = waiting[key(**entry)];
    if (candidates.empty()) continue;
    (*entry)->partner = candidates.back();
    candidates.back()->partner = *entry;
    candidates.pop_back();
  }
}

// A GPU that a run lists and did not measure is still there, unless it is lost.
std::vector<GpuOfRun> AbsentFrom(const FleetDigest& other, const std::vector<Entry>& entries) {
  if (std::ranges::all_of(entries, &Entry::partner)) return {};
  std::unordered_set<std::string> known;
  for (const HostDigest& host : other.hosts) {
    for (const v1::Device* gpu : AllDevices(host.run().environment())) {
      if (!IsLost(*gpu)) known.insert(IdentityOf(other, host, *gpu));
    }
  }
  std::vector<GpuOfRun> absent;
  for (const Entry& entry : entries) {
    if (known.insert(entry.identity).second) absent.push_back(entry.gpu);
  }
  return absent;
}

}  // namespace

Pairing::Pairing(const FleetDigest& before, const FleetDigest& after) {
  std::vector<Entry> earlier = EntriesOf(before);
  std::vector<Entry> later = EntriesOf(after);
  PairBy([](const Entry& e) { return fmt::format("{}\n{}\n{}", e.identity, e.kind, e.node); },
         earlier, later);
  PairBy([](const Entry& e) { return e.identity + '\n' + e.kind; }, earlier, later);
  PairBy([](const Entry& e) { return e.identity; }, earlier, later);
  for (const Entry& entry : later) {
    if (entry.partner != nullptr) pairs.push_back({entry.partner->gpu, entry.gpu});
  }
  came = AbsentFrom(before, later);
  went = AbsentFrom(after, earlier);
}

const GpuPair* Pairing::FirstOutOfOrder() const {
  const auto found = std::ranges::find_if(pairs, [](const GpuPair& pair) {
    return !pair.after.device->uuid().empty() &&
           EndedBefore(pair.after.host->run(), pair.before.host->run());
  });
  return found == pairs.end() ? nullptr : &*found;
}

}  // namespace gpuferry::fleet
