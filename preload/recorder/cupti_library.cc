#include "preload/recorder/cupti_library.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>

#include "preload/recorder/protocol.h"

namespace gpuferry::recorder {
namespace {

void AddOnce(std::string item, std::vector<std::string>& list) {
  if (std::ranges::count(list, item) == 0) list.push_back(std::move(item));
}

// The program's own Python packages come first, since it may load their libcupti later.
std::vector<std::string> Folders(const std::vector<std::string>& loaded) {
  std::vector<std::string> folders;
  for (const std::string& library : loaded) {
    if (const size_t at = library.find("-packages/"); at != std::string::npos)
      AddOnce(library.substr(0, at) + "-packages/nvidia/*/lib", folders);
  }
  std::vector<std::string> toolkits;
  for (const std::string& library : loaded) {
    if (const size_t at = library.rfind("/libcudart.so"); at != std::string::npos)
      toolkits.push_back(library.substr(0, at) + "/..");
  }
  for (const char* variable : {"CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value == '/')
      toolkits.emplace_back(value);
  }
  toolkits.insert(toolkits.end(), {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"});
  for (const std::string& toolkit : toolkits) {
    for (const char* below : {"/lib64", "/lib", "/extras/CUPTI/lib64"})
      AddOnce(toolkit + below, folders);
  }
  return folders;
}

template <typename Function>
bool Bind(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

std::vector<std::string> LoadedLibraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t /*size*/, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

std::vector<std::string> CuptiCandidates() {
  if (const char* chosen = std::getenv(kCuptiVariable)) return {chosen};
  const std::vector<std::string> loaded = LoadedLibraries();
  for (const std::string& library : loaded) {
    if (library.find("/libcupti") != std::string::npos) return {library};
  }
  std::vector<std::string> candidates;
  for (const std::string& folder : Folders(loaded)) {
    glob_t found{};
    glob((folder + "/libcupti.so.*").c_str(), 0, nullptr, &found);
    candidates.insert(candidates.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
  }
  for (const char* version : {".13", ".12", ".11.8", ""})
    candidates.push_back(std::string("libcupti.so") + version);
  return candidates;
}

std::optional<cupti::Functions> LoadCupti(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  cupti::Functions cupti{};
  if (library == nullptr) return std::nullopt;
  Bind(library, "cuptiActivityEnableDriverApi", cupti.enable_driver_api);
  Bind(library, "cuptiActivityEnableRuntimeApi", cupti.enable_runtime_api);
  const bool whole = Bind(library, "cuptiGetVersion", cupti.get_version) &&
                     Bind(library, "cuptiGetTimestamp", cupti.get_timestamp) &&
                     Bind(library, "cuptiGetResultString", cupti.get_result_string) &&
                     Bind(library, "cuptiGetCallbackName", cupti.get_callback_name) &&
                     Bind(library, "cuptiSubscribe", cupti.subscribe) &&
                     Bind(library, "cuptiUnsubscribe", cupti.unsubscribe) &&
                     Bind(library, "cuptiActivityRegisterCallbacks", cupti.register_callbacks) &&
                     Bind(library, "cuptiActivityEnable", cupti.enable) &&
                     Bind(library, "cuptiActivityDisable", cupti.disable) &&
                     Bind(library, "cuptiActivityFlushAll", cupti.flush_all) &&
                     Bind(library, "cuptiActivityGetNextRecord", cupti.get_next_record) &&
                     Bind(library, "cuptiActivityGetNumDroppedRecords", cupti.get_dropped_records);
  if (!whole) return std::nullopt;
  cupti.get_version(&cupti.version);
  return cupti;
}

std::vector<std::string> GpuUuids() {
  std::vector<std::string> uuids;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  int (*get_uuid)(unsigned char* uuid, int device) = nullptr;
  if (driver == nullptr || !Bind(driver, "cuDeviceGetUuid", get_uuid)) return uuids;
  for (std::array<unsigned char, 16> uuid{};
       get_uuid(uuid.data(), static_cast<int>(uuids.size())) == 0;) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string& text = uuids.emplace_back("GPU");
    for (size_t i = 0; i < uuid.size(); ++i) {
      if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0)) text += '-';
      text += {kDigits[uuid.at(i) / 16], kDigits[uuid.at(i) % 16]};
    }
  }
  return uuids;
}

}  // namespace gpuferry::recorder
