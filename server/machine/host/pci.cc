#include "server/machine/host/pci.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "lib/base/text.h"
#include "lib/model/links.h"

namespace gpuferry {
namespace {

constexpr std::string_view kNvidia = "0x10de";
constexpr std::string_view kDisplayClass = "0x03";
// A GPU without display outputs, as in a data centre.
constexpr std::string_view k3dClass = "0x0302";

std::string PathOf(const std::string& bus_id, std::string_view attribute) {
  return "/sys/bus/pci/devices/" + bus_id + (attribute.empty() ? "" : "/") + std::string(attribute);
}

// The device, then each bridge above it. Its entry is a link to a folder inside those bridges'.
std::vector<std::string> Lineage(const SystemFiles& files, const std::string& bus_id) {
  const std::vector<std::string> folders = Split(files.ReadLink(PathOf(bus_id, "")), '/');
  const auto root = std::find_if(folders.rbegin(), folders.rend(), [](const std::string& name) {
    return std::ranges::count(name, ':') != 2;
  });
  return {folders.rbegin(), root};
}

constexpr const char* kDriversGpus = "/proc/driver/nvidia/gpus";

std::string DriversInformation(const SystemFiles& files, const std::string& bus_id) {
  return files.Read(fmt::format("{}/{}/information", kDriversGpus, bus_id));
}

std::string DeviceFileIn(const std::string& information) {
  return "/dev/nvidia" + ValueOf(information, "Device Minor");
}

// A GPU that is bound to NVIDIA's driver.
PciGpu DescribeBound(const SystemFiles& files, const std::string& bus_id) {
  const std::string about = DriversInformation(files, bus_id);
  const bool excluded = ValueOf(about, "GPU Excluded") == "Yes";
  // Only a running GPU has a firmware version, and interrupts. The container toolkit leaves the
  // GPUs that it withholds out of /proc, but not out of sysfs.
  const std::string firmware = ValueOf(about, "Video BIOS");
  const bool started = (!firmware.empty() && !firmware.starts_with('?')) ||
                       !files.List(PathOf(bus_id, "msi_irqs")).empty();
  // One that fell off the bus keeps its interrupts, and its registers read as all ones.
  const bool fell_off = files.Read(PathOf(bus_id, "current_link_width")) == "63";
  // A container lacks the device file of a GPU that it was not given, and a cgroup forbids it.
  return {.bus_id = bus_id,
          .hidden = excluded || !files.MayOpen(DeviceFileIn(about)),
          .accounted_for = excluded || (started && !fell_off)};
}

// The links at that level above the other GPUs, apart from those through the same port.
void AddOtherBranches(const SystemFiles& files, size_t level, v1::Hop& hop) {
  std::set<std::string> ports = {hop.port()};
  for (const PciGpu& gpu : ListPciGpus(files)) {
    const std::vector<std::string> lineage = Lineage(files, gpu.bus_id);
    if (2 * level + 1 < lineage.size() && ports.insert(lineage[2 * level + 1]).second)
      *hop.add_other_branches() = ReadPciLink(files, lineage[2 * level], "current");
  }
}

}  // namespace

std::vector<PciGpu> ListPciGpus(const SystemFiles& files) {
  std::vector<PciGpu> gpus;
  std::vector<std::string> driverless;
  std::set<std::string> supported_models;
  for (const std::string& bus_id : files.List("/sys/bus/pci/devices")) {
    if (files.Read(PathOf(bus_id, "vendor")) != kNvidia ||
        !files.Read(PathOf(bus_id, "class")).starts_with(kDisplayClass) ||
        !files.ReadLink(PathOf(bus_id, "physfn")).empty()) {
      continue;
    }
    const std::string driver = files.ReadLink(PathOf(bus_id, "driver"));
    if (driver.empty()) driverless.push_back(bus_id);
    if (!driver.ends_with("/nvidia")) continue;
    gpus.push_back(DescribeBound(files, bus_id));
    supported_models.insert(files.Read(PathOf(bus_id, "device")));
  }
  // A console's old display card has no driver either, and is no fault. Nor is a GPU that waits
  // for another driver.
  for (const std::string& bus_id : driverless) {
    const std::string reserved_for = files.Read(PathOf(bus_id, "driver_override"));
    if ((reserved_for.empty() || reserved_for == "(null)") &&
        (files.Read(PathOf(bus_id, "class")).starts_with(k3dClass) ||
         supported_models.contains(files.Read(PathOf(bus_id, "device"))))) {
      gpus.push_back({bus_id});
    }
  }
  std::ranges::sort(gpus, {}, &PciGpu::bus_id);
  return gpus;
}

bool MayOpenAnyGpu(const SystemFiles& files) {
  return std::ranges::any_of(files.List("/dev"), [&](const std::string& name) {
    constexpr std::string_view kPrefix = "nvidia";
    uint32_t minor = 0;
    return name.starts_with(kPrefix) && absl::SimpleAtoi(name.substr(kPrefix.size()), &minor) &&
           files.MayOpen("/dev/" + name);
  });
}

std::vector<std::string> DeviceFilesOfOthers(const SystemFiles& files, const std::string& bus_id) {
  std::vector<std::string> paths;
  for (const std::string& other : files.List(kDriversGpus)) {
    if (other != bus_id) paths.push_back(DeviceFileIn(DriversInformation(files, other)));
  }
  return paths;
}

// A speed reads "16.0 GT/s PCIe", "8 GT/s" or "Unknown".
v1::Link ReadPciLink(const SystemFiles& files, const std::string& bus_id,
                     const std::string& state) {
  constexpr std::array kGigatransfers = {2.5, 5.0, 8.0, 16.0, 32.0, 64.0, 128.0};
  v1::Link link;
  if (double speed = 0;
      absl::SimpleAtod(Split(files.Read(PathOf(bus_id, state + "_link_speed")), ' ')[0], &speed)) {
    if (const auto* found = std::ranges::find(kGigatransfers, speed); found != kGigatransfers.end())
      link.set_generation(static_cast<uint32_t>(found - kGigatransfers.begin()) + 1);
  }
  // A device that does not answer reads as all ones, which is 63 or 255 lanes.
  if (uint32_t lanes = 0;
      absl::SimpleAtoi(files.Read(PathOf(bus_id, state + "_link_width")), &lanes) && lanes > 0 &&
      lanes <= 32) {
    link.set_width(lanes);
  }
  return link;
}

std::vector<v1::Hop> ReadPciPath(const SystemFiles& files, const std::string& bus_id, bool loaded) {
  const std::vector<std::string> lineage = Lineage(files, bus_id);
  std::vector<v1::Hop> hops;
  // A switch appears as two bridges with no link between them, so the ends of a link come in pairs.
  for (size_t lower = 0; lower + 1 < lineage.size(); lower += 2) {
    v1::Hop& hop = hops.emplace_back();
    hop.set_port(lineage[lower + 1]);
    const v1::Link below = ReadPciLink(files, lineage[lower], "max");
    const v1::Link above = ReadPciLink(files, hop.port(), "max");
    // No real port has 32 lanes, and QEMU's all do.
    if (!RawBytesPerSecond(below) || !RawBytesPerSecond(above) || above.width() > 16) return {};
    hop.mutable_max_link()->set_generation(std::min(below.generation(), above.generation()));
    hop.mutable_max_link()->set_width(std::min(below.width(), above.width()));
    if (!loaded) continue;
    // The two ends of a real link agree. A hypervisor's port reports whatever it likes.
    *hop.mutable_link() = ReadPciLink(files, lineage[lower], "current");
    if (!RawBytesPerSecond(hop.link()) ||
        !IsSameLink(hop.link(), ReadPciLink(files, hop.port(), "current")))
      return {};
    if (lower > 0 && IsBetterLink(hop.max_link(), hop.link()))
      AddOtherBranches(files, lower / 2, hop);
  }
  return hops;
}

std::optional<uint64_t> ReadAerErrors(const SystemFiles& files, const std::string& bus_id) {
  std::vector<std::string> ends = Lineage(files, bus_id);
  ends.resize(std::min<size_t>(ends.size(), 2));
  std::optional<uint64_t> errors;
  for (const std::string& end : ends) {
    for (const auto& [file, total] : {std::pair("aer_dev_correctable", "TOTAL_ERR_COR"),
                                      std::pair("aer_dev_nonfatal", "TOTAL_ERR_NONFATAL"),
                                      std::pair("aer_dev_fatal", "TOTAL_ERR_FATAL")}) {
      if (uint64_t count = 0;
          absl::SimpleAtoi(ValueOf(files.Read(PathOf(end, file)), total), &count))
        errors = errors.value_or(0) + count;
    }
  }
  return errors;
}

void ReadPciSettings(const SystemFiles& files, v1::Device& device) {
  const std::string iommu = files.Read(PathOf(device.pci_bus_id(), "iommu_group/type"));
  if (!iommu.empty()) device.set_iommu_type(CleanUtf8(iommu));
  const std::string aspm = files.Read(PathOf(device.pci_bus_id(), "link/l1_aspm"));
  if (!aspm.empty()) device.set_aspm_l1(aspm == "1");
}

}  // namespace gpuferry
