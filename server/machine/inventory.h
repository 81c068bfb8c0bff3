#pragma once

#include "gpuferry/worker/v1/worker.pb.h"
#include "server/machine/sources.h"

namespace gpuferry {

// The host and its GPUs, as NVML, CUDA and the PCI bus together tell. It creates no CUDA context.
worker::v1::Inventory TakeInventory(const MachineSources& sources);

// CUDA's order changes with CUDA_VISIBLE_DEVICES, so GPUs are matched by UUID. A MIG instance has
// a UUID of its own, and is known by its parent's PCI address. Null if CUDA does not show the GPU.
const CudaDevice* FindInCuda(const std::vector<CudaDevice>& visible, const v1::Device& device);

// Replaces the device's path, throttling and error counters with what they are now. The link goes
// in `link` if it is `loaded`, and otherwise in `present_link`.
void ReadLinkState(const MachineSources& sources, bool loaded, v1::Device& device);

}  // namespace gpuferry
