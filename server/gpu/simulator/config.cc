#include "server/gpu/simulator/config.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry {
namespace {

constexpr std::array kModels = {
    SimModel{"k80", "Tesla K80", 37, 12 * kGiB, 3, 16, 10.4e9, 10.9e9, 0.80, 0.85, 170e9, 1.0e12,
             0.4e12, false, SimCounters::kNone},
    SimModel{"v100", "Tesla V100", 70, 16 * kGiB, 3, 16, 12.4e9, 13.1e9, 0.85, 0.60, 800e9, 5.0e12,
             2.5e12, true, SimCounters::kWindows},
    SimModel{"t4", "Tesla T4", 75, 15 * kGiB, 3, 8, 6.3e9, 6.6e9, 0.90, 0.75, 240e9, 2.0e12, 0.2e12,
             true, SimCounters::kBytes},
    SimModel{"h100", "H100", 90, 80 * kGiB, 5, 16, 55.0e9, 55.5e9, 0.90, 0.20, 2800e9, 20e12, 10e12,
             true, SimCounters::kGpm},
};

using KeySetter = std::function<absl::Status(const std::string&)>;

template <typename Target>
KeySetter Whole(Target& target, uint64_t lowest, uint64_t highest) {
  return [&target, lowest, highest](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(const uint64_t value, ParseCount(text));
    if (value < lowest || value > highest)
      return BadInput("{} is not from {} to {}", value, lowest, highest);
    target = static_cast<uint32_t>(value);
    return absl::OkStatus();
  };
}

KeySetter Real(double& target, double lowest, double highest) {
  return [&target, lowest, highest](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(target, ParseNumber(text));
    if (target < lowest || target > highest)
      return BadInput("{} is not from {} to {}", target, lowest, highest);
    return absl::OkStatus();
  };
}

// `names` are those of the enum's values, from `first` on.
template <typename Enum>
KeySetter OneOf(Enum& target, Enum first, std::vector<std::string> names) {
  return [&target, first, names = std::move(names)](const std::string& text) -> absl::Status {
    const auto found = std::ranges::find(names, text);
    if (found == names.end())
      return BadInput("{} is not one of {}", Quoted(text), ListInWords(names, "or"));
    target = static_cast<Enum>(static_cast<int>(first) + (found - names.begin()));
    return absl::OkStatus();
  };
}

absl::Status SetLink(const std::string& text, std::optional<SimLink>& target) {
  const std::vector<std::string> parts = Split(absl::AsciiStrToLower(text), 'x');
  SimLink link;
  if (parts.size() != 2 || !Whole(link.generation, 1, 6)(parts[0]).ok() ||
      !Whole(link.width, 1, 16)(parts[1]).ok()) {
    return BadInput("{} is not a generation from 1 to 6 and up to 16 lanes, such as 4x8",
                    Quoted(text));
  }
  target = link;
  return absl::OkStatus();
}

std::map<std::string, KeySetter> KeysOf(SimConfig& config) {
  return {
      {"gpus", Whole(config.gpus, 1, 64)},
      {"width", Whole(config.width, 1, 16)},
      {"scale", Real(config.scale, 0.001, 1000)},
      {"pace", Real(config.pace, 0, 1e6)},
      {"seed", Whole(config.seed, 0, UINT32_MAX)},
      {"fault", OneOf(config.fault, SimFault::kCorrupt,
                      {"corrupt", "crash", "hang", "sticky", "oom", "peer", "loaded", "kernel",
                       "unavailable", "open-hang"})},
      {"fault-runs", Whole(config.fault_runs, 1, UINT32_MAX)},
      {"allocation", Whole(config.failing_allocation, 1, UINT32_MAX)},
      {"engines", Whole(config.copy_engines, 1, 8)},
      {"pageable", Real(config.pageable_share, 0.001, 1)},
      {"noise", Real(config.noise, 0, 0.25)},
      {"drift", Real(config.drift, 0, 0.5)},
      {"start", Real(config.start_seconds, 0, 1000)},
      {"context", Real(config.context_seconds, 0, 1000)},
      {"pinning", Real(config.pinning_rate, 1e6, 1e12)},
      {"blocking", Whole(config.launches_block, 0, 1)},
      {"slow", Whole(config.slow_gpu, 0, 63)},
      {"slow-scale", Real(config.slow_scale, 0.001, 1)},
      {"numa", Whole(config.nodes, 1, 8)},
      {"misplaced", Whole(config.misplaced, 0, 1)},
      {"switch", Whole(config.gpus_per_switch, 1, 64)},
      {"generation", Whole(config.generation, 1, config.model.generation)},
      {"slot", Whole(config.slot_generation, 1, config.model.generation)},
      {"firmware", Whole(config.firmware_generation, 1, config.model.generation)},
      {"replays", Whole(config.replays, 0, UINT32_MAX)},
      {"throttled", Whole(config.throttled, 0, 1)},
      {"nvml", Whole(config.has_nvml, 0, 1)},
      {"driver", Whole(config.has_driver, 0, 1)},
      {"revoked", Whole(config.revoked, 0, 1)},
      {"pod", Whole(config.pod, 0, 1)},
      {"wsl", Whole(config.wsl, 0, 1)},
      {"busy", Whole(config.busy_gpu, 0, 63)},
      {"busy-after", Real(config.busy_after, 0, 1e6)},
      {"busy-scale", Real(config.busy_scale, 0.001, 1)},
      {"busy-memory", Whole(config.busy_memory, 0, 1)},
      {"traffic", Real(config.traffic, 0, 1)},
      {"traffic-back", Real(config.traffic_back, 0, 1)},
      {"counters",
       OneOf(config.model.counters, SimCounters::kNone, {"none", "windows", "bytes", "gpm"})},
      {"port", Whole(config.port_width, 1, 16)},
      {"uplink",
       [&](const std::string& text) {
         config.path_hidden = absl::AsciiStrToLower(text) == "hidden";
         return config.path_hidden ? absl::OkStatus() : SetLink(text, config.uplink);
       }},
      {"best-uplink", [&](const std::string& text) { return SetLink(text, config.best_uplink); }},
      {"vm", Whole(config.virtual_machine, 0, 1)},
      {"h2d-scale", Real(config.send_scale, 0.001, 1000)},
      {"d2h-scale", Real(config.receive_scale, 0.001, 1000)},
      {"engine-scale", Real(config.engine_scale, 0.001, 1)},
      {"peer-scale", Real(config.peer_scale, 0.001, 1000)},
      {"confidential", Whole(config.confidential, 0, 1)},
      {"exclusive", Whole(config.exclusive, 0, 1)},
      {"iommu", Whole(config.iommu, 0, 1)},
      {"aspm", Whole(config.aspm, 0, 1)},
      {"aer", Whole(config.aer_errors, 0, UINT32_MAX)},
      {"old-replays", Whole(config.old_replays, 0, UINT32_MAX)},
      {"lost", Whole(config.lost_gpu, 0, 63)},
      {"unlisted", Whole(config.unlisted_gpu, 0, 63)},
      {"hidden", Whole(config.hidden_gpu, 0, 63)},
      {"mig", Whole(config.mig_gpu, 0, 63)},
      {"faulty", Whole(config.faulty_gpu, 0, 63)},
      {"busy-file",
       [&](const std::string& text) {
         config.busy_file = text;
         return absl::OkStatus();
       }},
  };
}

}  // namespace

absl::StatusOr<SimConfig> SimConfig::Parse(std::string_view text) {
  const std::vector<std::string> parts = Split(text, ',');
  const auto* model = std::ranges::find(kModels, absl::AsciiStrToLower(parts[0]), &SimModel::key);
  if (model == kModels.end())
    return BadInput("{} is not one of k80, v100, t4 or h100", Quoted(parts[0]));
  SimConfig config{.model = *model,
                   .generation = model->generation,
                   .width = model->width,
                   .slot_generation = model->generation,
                   .pageable_share = model->pageable_share};
  const std::map<std::string, KeySetter> keys = KeysOf(config);
  for (size_t i = 1; i < parts.size(); ++i) {
    const size_t equals = parts[i].find('=');
    const auto key = keys.find(Trim(parts[i].substr(0, equals)));
    if (key == keys.end() || equals == std::string::npos) {
      std::vector<std::string> names;
      names.reserve(keys.size());
      for (const auto& [name, setter] : keys) names.push_back(name);
      return BadInput("{} is not KEY=VALUE with one of the keys {}", Quoted(parts[i]),
                      ListInWords(names, "or"));
    }
    RETURN_IF_ERROR(WithContext(key->first, key->second(Trim(parts[i].substr(equals + 1)))));
  }
  config.generation = std::min(config.generation, config.firmware_generation);
  return config;
}

}  // namespace gpuferry
