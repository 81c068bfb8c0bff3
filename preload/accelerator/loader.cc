// This runs before constructors and before a sanitizer starts, so it has no lock and no guard.
#include "preload/accelerator/loader.h"

#include <dlfcn.h>

#include <atomic>

#include "preload/accelerator/hooks.h"

namespace gpuferry::accelerator {
namespace {

std::atomic<Dlsym> libc_dlsym = nullptr;
std::atomic<Dlsym> next_dlsym = nullptr;

[[gnu::noinline]] Dlsym DlsymFor(void* handle, const char* name) {
  const bool cuda = name[0] == 'c' && name[1] == 'u';
  return cuda && handle != RTLD_NEXT && IsHooked(name) ? FindHooked : NextDlsym();
}

}  // namespace

Dlsym LibcDlsym() {
  // glibc 2.34 gave it a second version, and kept this one.
  if (libc_dlsym == nullptr)
    libc_dlsym = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return libc_dlsym;
}

Dlsym NextDlsym() {
  if (next_dlsym == nullptr) next_dlsym = reinterpret_cast<Dlsym>(NextDefinition("dlsym"));
  return next_dlsym;
}

void* NextDefinition(const char* name) {
  // Volatile, so that this is no tail call.
  void* volatile found = LibcDlsym()(RTLD_NEXT, name);
  return found;
}

}  // namespace gpuferry::accelerator

// It has to end in a tail call: glibc takes RTLD_NEXT and RTLD_DEFAULT from the return address.
extern "C" [[gnu::visibility("default")]] void* dlsym(void* handle, const char* name) noexcept {
  return gpuferry::accelerator::DlsymFor(handle, name)(handle, name);
}
