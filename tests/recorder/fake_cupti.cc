// CUPTI's activity API, for records that a fake program makes up.

#include "tests/recorder/fake_cupti.h"

#include <cstdlib>
#include <cstring>
#include <mutex>

namespace gpuferry::cupti {
namespace {

constexpr size_t kSlot = 128;
constexpr auto kFailure = static_cast<Result>(1);
constexpr std::array kNames = {"", "cudaMemcpy_v3020", "cudaLaunchKernel_v7000",
                               "cudaGetLastError_v3020", "cudaGraphLaunch_v10000"};

// Nothing here has a destructor, since the recorder calls in as the process exits.
std::mutex mutex;
bool other_profiler = false;
std::array<bool, kGraph + 1> kinds;
std::array<bool, kNames.size()> calls;
RequestBuffer request = nullptr;
ReturnBuffer give_back = nullptr;
uint8_t* buffer = nullptr;
size_t size = 0;
size_t used = 0;
// The end of the latest call.
uint64_t now = 0;

void Flush() {
  if (buffer != nullptr) give_back(nullptr, 0, buffer, size, used);
  buffer = nullptr;
  size = used = 0;
}

Result Set(bool& setting, bool value) {
  const std::lock_guard lock(mutex);
  setting = value;
  return kSuccess;
}

}  // namespace

extern "C" {

bool FakeEmit(const Kind* record, size_t bytes) {
  const std::lock_guard lock(mutex);
  const bool wanted = *record == kRuntimeCall
                          ? calls.at(reinterpret_cast<const CallRecord*>(record)->callback)
                          : kinds.at(*record);
  if (*record == kRuntimeCall) now = reinterpret_cast<const CallRecord*>(record)->end;
  if (!wanted || other_profiler) return false;
  if (used + kSlot > size) {
    Flush();
    size_t most_records = 0;
    request(&buffer, &size, &most_records);
  }
  std::memset(buffer + used, 0, kSlot);
  std::memcpy(buffer + used, record, bytes);
  used += kSlot;
  return true;
}

void FakeStartProfiler() {
  const std::lock_guard lock(mutex);
  size_t most_records = 0;
  if (buffer == nullptr && request != nullptr) request(&buffer, &size, &most_records);
  std::free(buffer);
  buffer = nullptr;
  other_profiler = true;
}

Result cuptiGetVersion(uint32_t* version) {
  *version = kVersionWithBatches;
  return kSuccess;
}
Result cuptiGetTimestamp(uint64_t* nanoseconds) {
  const std::lock_guard lock(mutex);
  *nanoseconds = now;
  return kSuccess;
}
Result cuptiGetResultString(Result /*result*/, const char** text) {
  *text = "CUPTI_ERROR_NOT_COMPATIBLE";
  return kSuccess;
}
Result cuptiGetCallbackName(Domain domain, uint32_t callback, const char** name) {
  if (domain != kRuntimeDomain || callback >= kNames.size()) return kFailure;
  *name = kNames.at(callback);
  return kSuccess;
}
Result cuptiSubscribe(void** /*subscriber*/, Callback /*callback*/, void* /*data*/) {
  if (std::getenv("FAKE_CUPTI_TOO_NEW") != nullptr) return kFailure;
  return other_profiler ? kMultipleSubscribers : kSuccess;
}
Result cuptiUnsubscribe(void* /*subscriber*/) { return kSuccess; }
Result cuptiActivityRegisterCallbacks(RequestBuffer on_request, ReturnBuffer on_return) {
  const std::lock_guard lock(mutex);
  request = on_request;
  give_back = on_return;
  return kSuccess;
}
Result cuptiActivityEnable(Kind kind) { return Set(kinds.at(kind), true); }
Result cuptiActivityDisable(Kind kind) { return Set(kinds.at(kind), false); }
Result cuptiActivityEnableDriverApi(uint32_t /*callback*/, uint8_t /*on*/) { return kSuccess; }
Result cuptiActivityEnableRuntimeApi(uint32_t callback, uint8_t on) {
  return Set(calls.at(callback), on != 0);
}
Result cuptiActivityFlushAll(uint32_t /*flags*/) {
  const std::lock_guard lock(mutex);
  Flush();
  return kSuccess;
}
Result cuptiActivityGetNextRecord(uint8_t* records, size_t bytes, Kind** record) {
  uint8_t* next = *record == nullptr ? records : reinterpret_cast<uint8_t*>(*record) + kSlot;
  *record = reinterpret_cast<Kind*>(next);
  return next < records + bytes ? kSuccess : kFailure;
}
Result cuptiActivityGetNumDroppedRecords(void* /*context*/, uint32_t /*stream*/, size_t* dropped) {
  *dropped = 0;
  return kSuccess;
}

}  // extern "C"

}  // namespace gpuferry::cupti
