// The fake driver's allocations, and its kernel.
#include <sys/mman.h>

#include <cstring>

#include "tests/accelerator/fake_driver.h"
#include "tests/accelerator/fake_state.h"

namespace fake {
namespace {

char* Map(size_t bytes, int protection) {
  // With a page to spare, so that no allocation starts where another ends.
  return static_cast<char*>(
      mmap(nullptr, bytes + 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

Region& Add(char* start, size_t size, CUmemorytype type, char* bytes) {
  static uint64_t made = 0;
  return Call::TheState().regions[start] = {start,           size,  type, current, bytes, false,
                                            {{start, size}}, ++made};
}

Region& AddDeviceMemory(CUdeviceptr* address, size_t size) {
  char* start = Map(size, PROT_NONE);
  *address = reinterpret_cast<CUdeviceptr>(start);
  return Add(start, size, CU_MEMORYTYPE_DEVICE, Map(size, PROT_READ | PROT_WRITE));
}

// Its addresses stay reserved, so that a later use faults.
void Discard(const Region& region) {
  if (region.bytes == nullptr) return;
  madvise(region.bytes, region.size, MADV_DONTNEED);
  mprotect(region.bytes, region.size, PROT_NONE);
}

CUresult Free(void* start) {
  Call call;
  if (!call || !call.MayWait()) return call.error;
  call.AwaitDevice();
  const auto region = call->regions.extract(static_cast<char*>(start));
  if (region.empty()) return CUDA_ERROR_INVALID_VALUE;
  Discard(region.mapped());
  return CUDA_SUCCESS;
}

std::pair<char*, size_t> MappingAt(const Region* region, char* address) {
  for (const auto& [start, size] : region == nullptr ? Region().mappings : region->mappings) {
    if (address >= start && address < start + size) return {start, size};
  }
  return {};
}

template <typename Value>
void Give(void* place, Value value) {
  *static_cast<Value*>(place) = value;
}

}  // namespace

Region* RegionAt(const char* address) {
  for (auto& [start, region] : Call::TheState().regions) {
    if (address >= start && address < start + region.size) return &region;
  }
  return nullptr;
}

std::optional<char*> BytesAt(char* address, size_t bytes) {
  const Region* region = RegionAt(address);
  if (region == nullptr) return address;
  for (char* next = address; next < address + bytes;) {
    const auto [start, size] = MappingAt(region, next);
    if (start == nullptr) return std::nullopt;
    next = start + size;
  }
  return region->bytes == nullptr ? address : region->bytes + (address - region->start);
}

void FreeMemoryOf(CUcontext context) {
  std::erase_if(Call::TheState().regions, [&](const auto& entry) {
    if (entry.second.context == context) Discard(entry.second);
    return entry.second.context == context;
  });
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

size_t FakePinnedBytes() {
  const Call call;
  size_t bytes = 0;
  for (const auto& [start, region] : call->regions)
    bytes += region.type == CU_MEMORYTYPE_HOST ? region.size : 0;
  return bytes;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  const Call call;
  if (call) AddDeviceMemory(address, size);
  return call.error;
}

CUresult cuMemAllocManaged(CUdeviceptr* address, size_t size, unsigned /*flags*/) {
  const Call call;
  AddDeviceMemory(address, size).managed = true;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t /*alignment*/,
                             CUdeviceptr /*wanted*/, unsigned long long /*flags*/) {
  const Call call;
  AddDeviceMemory(address, size).mappings.clear();
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* /*handle*/, size_t /*size*/,
                     const CUmemAllocationProp* /*properties*/, unsigned long long /*flags*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr /*address*/, size_t /*size*/, size_t /*offset*/,
                  CUmemGenericAllocationHandle /*handle*/, unsigned long long /*flags*/) {
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* /*access*/,
                        size_t /*count*/) {
  const Call call;
  RegionAt(Pointer(address))->mappings[Pointer(address)] = size;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned /*flags*/) {
  Call call;
  if (!call || !call.MayWait()) return call.error;
  if (call->another_driver) call.AwaitDevice();
  char* start = Map(size, PROT_READ | PROT_WRITE);
  *address = Add(start, size, CU_MEMORYTYPE_HOST, start).start;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void** address, size_t size) { return cuMemHostAlloc(address, size, 0); }

CUresult cuMemHostRegister(void* address, size_t size, unsigned /*flags*/) {
  const Call call;
  Add(static_cast<char*>(address), size, CU_MEMORYTYPE_HOST, nullptr);
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) { return Free(Pointer(address)); }
CUresult cuMemFreeHost(void* address) { return Free(address); }
CUresult cuMemHostUnregister(void* address) { return Free(address); }

CUresult cuMemGetAddressRange(CUdeviceptr* base, size_t* bytes, CUdeviceptr address) {
  const Call call;
  if (!call) return call.error;
  const auto [start, size] = MappingAt(RegionAt(Pointer(address)), Pointer(address));
  *base = reinterpret_cast<CUdeviceptr>(start);
  *bytes = size;
  return start == nullptr ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* names, void** values,
                                CUdeviceptr address) {
  const Call call;
  if (!call && call.error != CUDA_ERROR_INVALID_CONTEXT) return call.error;
  const Region* region = RegionAt(Pointer(address));
  for (unsigned i = 0; i < count && region != nullptr; ++i) {
    if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) Give(values[i], region->start);
    if (names[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE) Give(values[i], region->size);
    if (MappingAt(region, Pointer(address)).first == nullptr) continue;
    if (names[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) Give(values[i], region->type);
    if (names[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED) Give<unsigned>(values[i], region->managed);
    if (names[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) Give(values[i], region->context->device);
    if (names[i] == CU_POINTER_ATTRIBUTE_BUFFER_ID) Give(values[i], region->id);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream) {
  const Call call;
  Enqueue(Resolve(stream),
          [=, to = *BytesAt(Pointer(address), bytes)] { std::memset(to, value, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* /*module*/, const void* /*image*/) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* /*function*/, CUmodule /*module*/, const char* /*name*/) {
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction /*function*/, unsigned /*x*/, unsigned /*y*/, unsigned /*z*/,
                        unsigned /*block_x*/, unsigned /*block_y*/, unsigned /*block_z*/,
                        unsigned /*shared*/, CUstream stream, void** arguments, void** /*extra*/) {
  const Call call;
  const auto bytes = *static_cast<uint64_t*>(arguments[1]);
  const auto salt = *static_cast<uint32_t*>(arguments[2]);
  char* data = *BytesAt(*static_cast<char**>(arguments[0]), bytes);
  Enqueue(Resolve(stream),
          [=] { gpuferry::accelerator::Mix(reinterpret_cast<unsigned char*>(data), bytes, salt); });
  return CUDA_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace fake
