#include "preload/accelerator/gpu_buffers.h"

#include <map>
#include <mutex>
#include <thread>

#include "preload/accelerator/context_use.h"
#include "preload/accelerator/helpers.h"

namespace gpuferry::accelerator {
namespace {

constexpr size_t kBufferBytes = size_t{2} << 20;

}  // namespace

std::variant<std::shared_ptr<GpuBuffers>, Outcome> GpuBuffers::OfCurrentContext() {
  const Driver& driver = Driver::Get();
  Context context = nullptr;
  int device = 0;
  if (InForkedChild() || driver.cuCtxGetCurrent(&context) != kSuccess ||
      driver.cuCtxGetDevice(&device) != kSuccess)
    return Outcome::kOtherContext;

  // Never destroyed: other threads may be copying while the program exits.
  static auto& by_device = *new std::map<int, std::shared_ptr<GpuBuffers>>;
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  std::shared_ptr<GpuBuffers> gpu = by_device[device];
  lock.unlock();
  // A reset keeps the context's handle, and the memory's address may be someone else's since.
  Allocation now;
  const bool was_ready = gpu != nullptr && gpu->state_ == kReady;
  if (was_ready && !driver.LookUp(gpu->pinned_.start, now)) return Outcome::kFailed;
  if (gpu == nullptr || (was_ready && now.id != gpu->pinned_.id)) {
    CopyThreads& threads = StartHelpersNear(device);
    lock.lock();
    if (by_device[device] == gpu) by_device[device] = Start(context, device, threads);
    gpu = by_device[device];
    lock.unlock();
  }
  if (gpu->context_ != context) return Outcome::kOtherContext;
  while (gpu->state_ == kPinning && std::chrono::steady_clock::now() < gpu->patient_until_)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  if (gpu->state_ != kReady) return Outcome::kNoBuffers;
  return gpu;
}

std::shared_ptr<GpuBuffers> GpuBuffers::Start(Context context, int device, CopyThreads& threads) {
  auto gpu = std::make_shared<GpuBuffers>(context);
  const BlockedSignals blocked;
  std::thread([gpu, device, &threads, use = std::make_unique<ContextUse>()] {
    try {
      // Memory comes from the NUMA node of the thread that first touches it.
      const cpu_set_t near = CpusNear(device);
      sched_setaffinity(0, sizeof near, &near);
      gpu->state_ = gpu->Pin(threads) ? kReady : kRefused;
    } catch (const std::exception&) {
      gpu->state_ = kRefused;
    }
  }).detach();
  return gpu;
}

bool GpuBuffers::Pin(CopyThreads& threads) {
  const Driver& driver = Driver::Get();
  const RelaxedCapture relaxed;
  if (driver.cuCtxSetCurrent(context_) != kSuccess) return false;
  events_.resize(size_t{2} * threads.size());
  for (Event& event : events_) {
    if (driver.cuEventCreate(&event, kEventWithoutTiming) != kSuccess) return false;
  }
  char* memory = nullptr;
  if (driver.cuMemHostAlloc(&memory, events_.size() * kBufferBytes, 0) != kSuccess ||
      !driver.LookUp(memory, pinned_))
    return false;
  pinned_.start = memory;
  buffers_.emplace(memory, events_.size(), kBufferBytes, threads);
  return true;
}

}  // namespace gpuferry::accelerator
