#include "preload/accelerator/driver.h"

#include <dlfcn.h>

#include <atomic>
#include <new>

#include "preload/accelerator/loader.h"
#include "preload/accelerator/tally.h"

namespace gpuferry::accelerator {

const Driver* Driver::IfLoaded() {
  static std::atomic<const Driver*> loaded = nullptr;
  const Driver* known = loaded;
  if (known != nullptr) return known;
  // Never closed, so the addresses stay valid.
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) {
    dlerror();
    return nullptr;
  }
  ProgramTally().driver_seen = true;
  const Driver* made = new (std::nothrow) Driver(library);
  if (loaded.compare_exchange_strong(known, made)) return made;
  delete made;
  return known;
}

void* Driver::Find(const char* name) const {
  void* function = LibcDlsym()(library_, name);
  dlerror();
  return function;
}

bool Driver::LookUp(const void* address, Allocation& allocation) const {
  std::array names = {kMemoryTypeAttribute, kManagedAttribute,    kOrdinalAttribute,
                      kBufferIdAttribute,   kRangeStartAttribute, kRangeSizeAttribute};
  std::array<void*, names.size()> values = {&allocation.type,
                                            &allocation.managed,
                                            &allocation.device,
                                            &allocation.id,
                                            static_cast<void*>(&allocation.start),
                                            &allocation.size};
  return cuPointerGetAttributes(names.size(), names.data(), values.data(), address) == kSuccess;
}

}  // namespace gpuferry::accelerator
