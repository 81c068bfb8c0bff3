#include "server/daemon/runs/callers_gpus.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <charconv>

#include "lib/base/text.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"

namespace gpuferry {
namespace {

using GpuList = std::vector<const v1::Device*>;

// Removes the entries that start with `prefix`, and returns what follows it in each.
std::vector<std::string> TakeEntries(v1::RunSpec& spec, std::string_view prefix) {
  std::vector<std::string> taken;
  google::protobuf::RepeatedPtrField<std::string> others;
  for (const std::string& entry : spec.gpus()) {
    if (entry.starts_with(prefix)) {
      taken.push_back(entry.substr(prefix.size()));
    } else {
      *others.Add() = entry;
    }
  }
  spec.mutable_gpus()->Swap(&others);
  return taken;
}

// By its place in `gpus`, or the start of its UUID or an instance's. Null unless there is just one.
const v1::Device* GpuInMask(const GpuList& gpus, const std::string& entry) {
  if (size_t place = 0;
      std::from_chars(entry.data(), entry.data() + entry.size(), place).ec == std::errc())
    return place < gpus.size() ? gpus[place] : nullptr;
  if (!entry.starts_with("GPU-") && !entry.starts_with("MIG-")) return nullptr;
  const auto starts = [&](const std::string& uuid) {
    return absl::StartsWithIgnoreCase(uuid, entry);
  };
  const auto matches = [&](const v1::Device* gpu) {
    return starts(gpu->uuid()) || std::ranges::any_of(gpu->mig_instances(), starts);
  };
  return std::ranges::count_if(gpus, matches) == 1 ? *std::ranges::find_if(gpus, matches) : nullptr;
}

// CUDA stops at the first entry that names no GPU, and shows none if one is named twice.
GpuList ApplyMask(const GpuList& gpus, const std::string& mask) {
  GpuList visible;
  for (const std::string& entry : Split(mask, ',')) {
    const v1::Device* gpu = GpuInMask(gpus, entry);
    if (gpu == nullptr) break;
    if (std::ranges::count(visible, gpu) == 0) {
      visible.push_back(gpu);
    } else if (!entry.starts_with("MIG-")) {
      return {};
    }
  }
  return visible;
}

}  // namespace

absl::StatusOr<google::protobuf::RepeatedPtrField<v1::Device>> TakeCallersGpus(
    v1::RunSpec& spec, const v1::Environment& host) {
  const std::vector<std::string> open = TakeEntries(spec, "open:");
  const std::vector<std::string> masks = TakeEntries(spec, "visible:");
  if (open.empty() && masks.empty()) return host.devices();

  // The caller's CUDA also counts the GPUs that are hidden from the daemon.
  GpuList gpus = AllDevices(host);
  std::erase_if(gpus, [&](const v1::Device* gpu) {
    return IsLost(*gpu) || (!open.empty() && std::ranges::count(open, gpu->pci_bus_id()) == 0);
  });
  std::ranges::stable_sort(gpus, {}, &v1::Device::pci_bus_id);
  if (!masks.empty()) gpus = ApplyMask(gpus, masks.back());
  if (gpus.empty()) {
    return Failure(v1::ERROR_REASON_CUDA_UNUSABLE,
                   masks.empty()
                       ? "you can open none of the daemon's GPUs"
                       : fmt::format("your CUDA_VISIBLE_DEVICES is {}, which leaves no GPU",
                                     Quoted(masks.back())),
                   "name a GPU with --gpu");
  }
  google::protobuf::RepeatedPtrField<v1::Device> devices;
  for (const v1::Device* gpu : gpus) *devices.Add() = *gpu;
  return devices;
}

}  // namespace gpuferry
