// Calling the real libnvidia-ml, whose functions an older or newer driver may lack.
#pragma once

#include <dlfcn.h>
#include <nvml.h>

#include <array>

#include "server/machine/host/nvml.h"

// The function of that name, with the type that nvml.h gives it.
#define NVML(function) Symbol<decltype(function)>(#function)

namespace gpuferry {

template <typename Signature>
struct NvmlFunction {
  Signature* address;

  template <typename... Args>
  nvmlReturn_t operator()(Args... args) const {
    return address == nullptr ? NVML_ERROR_FUNCTION_NOT_FOUND : address(args...);
  }
};

class NvmlCalls {
 public:
  // The library is never closed: a hanging call may still be inside it.
  bool Load(const std::string& path) {
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    return handle_ != nullptr && NVML(nvmlInit_v2)() == NVML_SUCCESS;
  }

 protected:
  template <typename Signature>
  NvmlFunction<Signature> Symbol(const char* name) const {
    return {reinterpret_cast<Signature*>(dlsym(handle_, name))};
  }

  nvmlDevice_t Find(const std::string& uuid) const {
    nvmlDevice_t gpu = nullptr;
    return NVML(nvmlDeviceGetHandleByUUID)(uuid.c_str(), &gpu) == NVML_SUCCESS ? gpu : nullptr;
  }

 private:
  void* handle_ = nullptr;
};

// As the functions of these names in Nvml, with no timeout.
class NvmlTrafficCalls : public NvmlCalls {
 public:
  bool StartGpm(const std::string& uuid);
  std::optional<GpmReading> ReadGpm(const std::string& uuid);
  std::optional<TwoWay> ReadByteCounters(const std::string& uuid) const;
  std::optional<double> ReadWindow(const std::string& uuid, bool h2d) const;

 private:
  // Each an nvmlGpmSample_t: the one before the latest, and the latest.
  std::array<void*, 2> gpm_samples_{};
};

}  // namespace gpuferry
