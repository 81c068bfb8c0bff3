#include "preload/accelerator/recorded.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

#include "preload/accelerator/loader.h"
#include "preload/recorder/protocol.h"

namespace gpuferry::accelerator {
namespace {

std::atomic<decltype(&recorder::GpuferryRecorderTime)> recorder_time = nullptr;
std::atomic<decltype(&recorder::GpuferryRecordAcceleration)> record = nullptr;

}  // namespace

void FindRecorder() {
  const char* path = secure_getenv(recorder::kInjectionVariable);
  if (path == nullptr || secure_getenv(recorder::kFolderVariable) == nullptr) return;
  void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return;
  record =
      reinterpret_cast<decltype(record.load())>(LibcDlsym()(library, "GpuferryRecordAcceleration"));
  recorder_time = reinterpret_cast<decltype(recorder_time.load())>(
      LibcDlsym()(library, "GpuferryRecorderTime"));
}

Recorded::Recorded(const char* name) : name_(name) {
  if (const auto time = recorder_time.load()) start_ = time();
}

Recorded::~Recorded() {
  if (start_ != 0) record.load()(name_, start_);
}

}  // namespace gpuferry::accelerator
