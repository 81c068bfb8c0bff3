// What sysfs says about NVIDIA GPUs and the PCIe links above them. It needs no privileges. hwloc
// reads a link once, when it may be idle, and never reads its best, so this goes to the files.
#pragma once

#include <optional>

#include "gpuferry/v1/environment.pb.h"
#include "server/machine/host/system_files.h"

namespace gpuferry {

struct PciGpu {
  std::string bus_id;
  // Whether a cgroup, a container or the driver's exclusion list keeps it from this process.
  bool hidden = false;
  // Whether anything shows that the driver has started it, or was told not to.
  bool accounted_for = false;
};

// The GPUs that NVIDIA's driver has, or should have. Those given to a guest or another driver are
// left out.
std::vector<PciGpu> ListPciGpus(const SystemFiles& files);

// Whether this process may open the device file of any GPU at all.
bool MayOpenAnyGpu(const SystemFiles& files);

// The device files of the driver's GPUs, apart from the one at that address.
std::vector<std::string> DeviceFilesOfOthers(const SystemFiles& files, const std::string& bus_id);

// `state` is "current" or "max". Absent values are unknown.
v1::Link ReadPciLink(const SystemFiles& files, const std::string& bus_id, const std::string& state);

// The hops from the GPU up, with their present links only if `loaded`. Empty if there is no port
// above the GPU, or if the bridges cannot be real.
std::vector<v1::Hop> ReadPciPath(const SystemFiles& files, const std::string& bus_id, bool loaded);

// Errors of every severity on the GPU and on its port. Nothing without AER.
std::optional<uint64_t> ReadAerErrors(const SystemFiles& files, const std::string& bus_id);

// Sets the device's IOMMU type and ASPM state, where the kernel gives them.
void ReadPciSettings(const SystemFiles& files, v1::Device& device);

}  // namespace gpuferry
