#include <cmath>
#include <filesystem>
#include <map>
#include <unordered_map>

#include "lib/analysis/fleet/digest.h"
#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/labels.h"
#include "lib/model/run.h"

namespace gpuferry::fleet {
namespace {

// Runs with other labels may be in other groups, so they are not the same.
std::string TaskOf(const HostDigest& host) {
  v1::RunSpec spec = host.run().spec();
  const std::string labels =
      LabelsInWords(spec.labels()) + '\n' + LabelsInWords(host.run().environment().labels());
  spec.clear_labels();
  spec.clear_sampling();
  spec.clear_when_busy();
  spec.clear_timeout_seconds();
  if (spec.has_check()) spec.mutable_check()->Clear();
  return fmt::format("{}\n{}\n{}", host.result.status == v1::HOST_STATUS_STORED, labels,
                     spec.SerializeAsString());
}

// The steadiest cases count most.
double Slowness(const HostDigest& host) {
  double sum = 0;
  double weights = 0;
  for (const Timing& timing : host.timings) {
    const double weight = 1 / (timing.deviation * timing.deviation);
    sum += weight * std::log(timing.seconds);
    weights += weight;
  }
  return weights > 0 ? sum / weights : 0;
}

bool IsWorse(const HostDigest& a, const HostDigest& b) {
  const auto badness = [](const HostDigest& host) {
    return std::tuple(host.run().unfit_gpus_size(), host.result.error.fault() == v1::FAULT_GPU,
                      std::max(host.run().verdict(), v1::VERDICT_PASS), host.result.status,
                      Slowness(host));
  };
  return badness(a) > badness(b);
}

bool IsNewer(const HostDigest& a, const HostDigest& b) { return EndedBefore(b.run(), a.run()); }

// Where several nodes have one name, their files tell them apart.
void MakeDistinct(const std::vector<const HostDigest*>& firsts, std::vector<std::string>& names) {
  for (const bool whole_path : {false, true}) {
    std::unordered_map<std::string, size_t> uses;
    for (const std::string& name : names) ++uses[name];
    for (size_t i = 0; i < firsts.size(); ++i) {
      if (uses[names[i]] == 1) continue;
      const std::filesystem::path file = firsts[i]->file;
      names[i] = CleanUtf8(file.empty() ? fmt::format("{} #{}", names[i], i + 1)
                           : whole_path ? file.string()
                                        : file.stem().string());
    }
  }
}

}  // namespace

size_t DropRepeats(FleetDigest::Keep keep, std::vector<HostDigest>& hosts) {
  const auto replaces = keep == FleetDigest::Keep::kWorse ? IsWorse : IsNewer;
  std::unordered_map<std::string, size_t> places;
  std::vector<HostDigest> kept;
  kept.reserve(hosts.size());
  for (HostDigest& host : hosts) {
    const std::string machine = MachineOf(host.run().environment());
    const size_t place =
        machine.empty() ? kept.size()
                        : places.try_emplace(machine + TaskOf(host), kept.size()).first->second;
    if (place == kept.size()) {
      kept.push_back(std::move(host));
    } else if (replaces(host, kept[place])) {
      kept[place] = std::move(host);
    }
  }
  hosts.swap(kept);
  return kept.size() - hosts.size();
}

// Runs of different kinds list different GPUs, so a machine is known by its name too. Cloud images
// often give every host one name, so without a target its first GPU is part of that. A second run
// of one kind under one name, on other GPUs, is a node of its own, so that neither hides the other.
std::vector<std::string> NameNodes(std::vector<HostDigest>& hosts) {
  std::unordered_map<std::string, uint32_t> by_machine;
  std::map<std::tuple<std::string, std::string, bool>, size_t> repeats;
  std::map<std::pair<std::string, size_t>, uint32_t> by_name;
  std::vector<const HostDigest*> firsts;
  for (HostDigest& host : hosts) {
    const v1::Environment& environment = host.run().environment();
    std::string name = host.result.host;
    if (!host.run().has_target() && !environment.devices().empty())
      name += '\n' + environment.devices(0).uuid();
    const std::string machine = MachineOf(environment);
    if (const auto known = by_machine.find(machine); known != by_machine.end()) {
      host.node = known->second;
      by_name.try_emplace({name, 0}, host.node);
      continue;
    }
    const bool stored = host.result.status == v1::HOST_STATUS_STORED;
    const size_t repeat =
        host.run().has_environment() ? repeats[{name, KindOf(host.run()), stored}]++ : 0;
    const auto [entry, added] = by_name.try_emplace({name, repeat}, firsts.size());
    if (added) firsts.push_back(&host);
    host.node = entry->second;
    if (!machine.empty()) by_machine[machine] = host.node;
  }
  std::vector<std::string> names;
  for (const HostDigest* host : firsts) {
    // Imported output may name no host.
    const bool unnamed = host->result.host == host->run().id() && !host->file.empty();
    names.push_back(
        CleanUtf8(unnamed ? std::filesystem::path(host->file).stem().string() : host->result.host));
  }
  MakeDistinct(firsts, names);
  return names;
}

}  // namespace gpuferry::fleet
