#include "server/daemon/runs/admission.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/labels.h"
#include "lib/model/recipes.h"
#include "server/daemon/runs/callers_gpus.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/registry.h"

namespace gpuferry {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;

using Devices = google::protobuf::RepeatedPtrField<v1::Device>;

absl::Status Unusable(const v1::Device& device) {
  return WithContext(fmt::format("GPU {}", device.index()), ProblemOf(device));
}

absl::StatusOr<const v1::Device*> FindDevice(const Devices& devices, const std::string& name) {
  const std::string wanted = absl::AsciiStrToLower(Trim(name));
  std::vector<std::string> numbers;
  for (const v1::Device& device : devices) {
    numbers.push_back(std::to_string(device.index()));
    const std::string uuid = absl::AsciiStrToLower(device.uuid());
    if (wanted != numbers.back() && (uuid.empty() || (wanted != uuid && "gpu-" + wanted != uuid)))
      continue;
    if (device.has_problem()) return Unusable(device);
    return &device;
  }
  return WithHint(BadInput("gpus: there is no GPU {}; this host has {}{}", Quoted(name),
                           numbers.size() == 1 ? "only GPU " : "", ListInWords(numbers)),
                  "'gpuferry devices' lists their numbers and UUIDs");
}

bool MayHaveLostAll(const v1::Environment& host) {
  return host.has_gpu_count() && std::ranges::all_of(host.devices(), IsLost);
}

absl::StatusOr<std::vector<v1::Device>> ChooseDevices(const v1::RunSpec& spec,
                                                      const Devices& devices,
                                                      const Experiment& experiment,
                                                      Admission admission) {
  bool dropped_any = false;
  std::vector<v1::Device> chosen;
  const auto add = [&](const v1::Device& device) {
    if (!device.has_problem() &&
        std::ranges::count(chosen, device.index(), &v1::Device::index) == 0)
      chosen.push_back(device);
  };
  if (spec.gpus().empty()) std::ranges::for_each(devices, add);
  for (const std::string& name : spec.gpus()) {
    if (absl::AsciiStrToLower(Trim(name)) == "all") {
      std::ranges::for_each(devices, add);
    } else if (const absl::StatusOr<const v1::Device*> device = FindDevice(devices, name);
               device.ok()) {
      add(**device);
    } else if (experiment.judging != nullptr &&
               (admission == Admission::kAgain ||
                ReasonOf(device.status()) == v1::ERROR_REASON_GPU_LOST)) {
      dropped_any = true;
    } else {
      return device.status();
    }
  }
  if (chosen.empty() && !dropped_any)
    return devices.empty() ? Failure(v1::ERROR_REASON_CUDA_UNUSABLE, "this host has no GPU")
                           : Unusable(devices[0]);
  if (spec.gpus().empty() && experiment.gpu_use == GpuUse::kFirstByDefault) chosen.resize(1);
  return chosen;
}

absl::Status CheckBytes(uint64_t needed, uint64_t limit, std::string_view kind,
                        std::string_view origin, std::string_view flag) {
  if (needed <= limit) return absl::OkStatus();
  return WithHint(
      BadInput("{} of {} memory is more than this daemon's limit of {}{}",
               needed == UINT64_MAX ? "over 16 EiB" : FormatBytes(needed), kind, FormatBytes(limit),
               origin),
      fmt::format("use smaller sizes{}",
                  flag.empty() ? "" : fmt::format(", or start gpuferryd with a larger {}", flag)));
}

absl::Status CheckLimits(const Admitted& run, const Policy& policy) {
  const Limits& limits = policy.limits;
  const ResourceNeeds& needs = run.needs;
  const uint64_t host_limit = limits.host_bytes.value_or(policy.host.memory_bytes / 2);
  const std::string origin =
      limits.host_bytes ? ""
                        : fmt::format(" (half of its {} {})", FormatBytes(policy.host.memory_bytes),
                                      policy.host.memory_set_by_cgroup ? "cgroup" : "host");
  if (limits.pinned_bytes)
    RETURN_IF_ERROR(
        CheckBytes(needs.pinned_bytes, *limits.pinned_bytes, "pinned", "", "--max-pinned-memory"));
  RETURN_IF_ERROR(CheckBytes(needs.host_bytes, host_limit,
                             needs.host_bytes == needs.pinned_bytes ? "pinned" : "host", origin,
                             "--max-host-memory"));
  if (limits.device_bytes)
    RETURN_IF_ERROR(
        CheckBytes(needs.device_bytes, *limits.device_bytes, "device", "", "--max-device-memory"));
  for (const v1::Device& device : run.devices) {
    if (device.has_memory_bytes())
      RETURN_IF_ERROR(CheckBytes(needs.device_bytes, device.memory_bytes(), "device",
                                 fmt::format(" (all that GPU {} has)", device.index()), ""));
  }
  if (const uint64_t cases = SaturatingMultiply(needs.cases, run.devices.size());
      cases > limits.cases) {
    return WithHint(
        BadInput("{} cases are more than this daemon's limit of {} a run", cases, limits.cases),
        "measure fewer sizes or variants, or start gpuferryd with a larger --max-cases");
  }
  return absl::OkStatus();
}

absl::Status ResolveCommon(v1::RunSpec& spec, const Limits& limits) {
  if (!spec.has_when_busy()) spec.set_when_busy(v1::WHEN_BUSY_WAIT);
  if (!spec.has_timeout_seconds())
    spec.set_timeout_seconds(std::min(kDefaultTimeoutSeconds, limits.run_seconds));
  if (spec.timeout_seconds() > limits.run_seconds) {
    return WithHint(BadInput("timeout_seconds: {} is more than this daemon's limit of {}",
                             FormatSeconds(std::min(spec.timeout_seconds(), 1e15)),
                             FormatSeconds(limits.run_seconds)),
                    "lower --timeout, or start gpuferryd with a larger --max-run-time");
  }
  RETURN_IF_ERROR(CheckRange("timeout_seconds", spec.timeout_seconds(), 0.001, limits.run_seconds));
  RETURN_IF_ERROR(WithContext("labels", CheckLabels(spec.labels())));
  return CheckChoice("when_busy", spec.when_busy());
}

}  // namespace

absl::StatusOr<Admitted> Admit(const v1::RunSpec& request, const worker::v1::Inventory& inventory,
                               const Policy& policy, Admission admission) {
  Admitted run;
  ASSIGN_OR_RETURN(run.spec, ExpandRecipe(request));
  // Ignoring a newer client's field would give a different run from the one that it asked for.
  const size_t size = run.spec.ByteSizeLong();
  run.spec.DiscardUnknownFields();
  if (run.spec.ByteSizeLong() != size)
    return WithHint(BadInput("the spec has a field that this daemon does not know"),
                    "upgrade the daemon");
  ASSIGN_OR_RETURN(const Experiment* experiment, FindExperiment(run.spec));
  RETURN_IF_ERROR(ResolveCommon(run.spec, policy.limits));
  if (experiment->judging == nullptr || !MayHaveLostAll(inventory.environment())) {
    RETURN_IF_ERROR(ProblemOf(inventory));
    ASSIGN_OR_RETURN(const Devices devices, TakeCallersGpus(run.spec, inventory.environment()));
    ASSIGN_OR_RETURN(run.devices, ChooseDevices(run.spec, devices, *experiment, admission));
  }
  // An empty list would mean all.
  if (!run.devices.empty()) run.spec.clear_gpus();
  for (const v1::Device& device : run.devices) run.spec.add_gpus(std::to_string(device.index()));
  const auto gpus = static_cast<uint32_t>(run.devices.size());
  RETURN_IF_ERROR(ResolveExperiment(
      run.spec, {.gpus = gpus, .data_dir = policy.data_dir, .floors = policy.floors}));
  run.needs = experiment->needs(run.spec, gpus);
  RETURN_IF_ERROR(CheckLimits(run, policy));
  return run;
}

}  // namespace gpuferry
