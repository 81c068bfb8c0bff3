#include "tests/support/fake_cuda.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

namespace {

struct Operation {
  std::function<void()> work;
  std::vector<std::shared_ptr<Operation>> after;
  bool done = false;
  std::chrono::steady_clock::time_point ended;
};

}  // namespace

struct CUstream_st {
  int device = 0;
  // Whether it is ordered with its device's default stream.
  bool blocking = true;
  bool capturing = false;
  std::shared_ptr<Operation> last;
};

struct CUevent_st {
  int device = 0;
  bool timing = true;
  bool captured = false;
  std::shared_ptr<Operation> recorded;
};

// A graph replays its calls on one stream, in the order in which they were made.
struct CUgraph_st {
  std::vector<std::function<void(CUstream_st&)>> calls;
};
struct CUgraphExec_st : CUgraph_st {};

namespace gpuferry::fake_cuda {
namespace {

// Driver 580 reads a pageable source of up to this size during the call, whatever is queued.
constexpr size_t kLargestEagerSend = size_t{2} << 20;

// First come, first served, or a thread that keeps copying would starve the others.
class TicketLock {
 public:
  void lock() {
    const unsigned ticket = next_++;
    for (unsigned now = serving_; now != ticket; now = serving_) serving_.wait(now);
  }
  void unlock() {
    ++serving_;
    serving_.notify_all();
  }

 private:
  std::atomic<unsigned> next_ = 0;
  std::atomic<unsigned> serving_ = 0;
};

struct Runtime {
  TicketLock mutex;
  int capability = 70;
  int creations_left = -1;
  cudaError_t count_error = cudaSuccess;
  cudaError_t context_error = cudaSuccess;
  int compute_mode = cudaComputeModeDefault;
  std::vector<std::string> violations;
  std::map<const char*, Region> regions;
  uint64_t regions_made = 0;
  std::array<CUstream_st, kDevices> default_streams = {{{0}, {1}, {2}}};
  std::map<std::pair<std::thread::id, int>, CUstream_st> per_thread_streams;
  std::set<CUstream_st*> streams;
  std::set<CUevent_st*> events;
  std::set<std::pair<int, int>> peers;
  std::unique_ptr<CUgraph_st> capture;
  // How often a non-blocking stream has been given work, and has been drained.
  uint64_t background_calls = 0;
  uint64_t background_drains = 0;
  std::condition_variable_any background_changed;
};

Runtime& State() {
  static Runtime runtime;
  return runtime;
}

thread_local int current_device = 0;
thread_local cudaError_t last_error = cudaSuccess;

// Holds the lock for one call of the API.
class Call {
 public:
  Runtime* operator->() { return &State(); }

 private:
  std::lock_guard<TicketLock> guard_{State().mutex};
};

cudaError_t Violate(const std::string& rule, cudaError_t error = cudaErrorInvalidResourceHandle) {
  State().violations.push_back(rule);
  return last_error = error;
}

bool MayCreate() {
  int& left = State().creations_left;
  const bool refused = left == 0;
  if (left >= 0) --left;
  if (!refused) return true;
  last_error = cudaErrorMemoryAllocation;
  return false;
}

bool LaunchesBlock() { return std::getenv("CUDA_LAUNCH_BLOCKING") != nullptr; }

void Finish(const std::shared_ptr<Operation>& operation) {
  for (std::vector stack = {operation}; operation != nullptr && !stack.empty();) {
    Operation& top = *stack.back();
    std::erase_if(top.after, [](const auto& other) { return other == nullptr || other->done; });
    if (!top.after.empty()) {
      stack.push_back(top.after.back());
      continue;
    }
    if (!std::exchange(top.done, true)) {
      if (top.work) top.work();
      top.ended = std::chrono::steady_clock::now();
    }
    stack.pop_back();
  }
}

// All but its legacy default stream.
std::vector<const CUstream_st*> StreamsOf(int device) {
  std::vector<const CUstream_st*> streams(State().streams.begin(), State().streams.end());
  for (const auto& [key, stream] : State().per_thread_streams) streams.push_back(&stream);
  std::erase_if(streams, [&](const CUstream_st* stream) { return stream->device != device; });
  return streams;
}

void FinishDevice(int device) {
  Finish(State().default_streams.at(device).last);
  for (const CUstream_st* stream : StreamsOf(device)) Finish(stream->last);
}

// Null if it does not exist. The default streams are the current device's.
CUstream_st* Resolve(cudaStream_t stream) {
  if (stream == nullptr || stream == cudaStreamLegacy)
    return &State().default_streams.at(current_device);
  if (stream != cudaStreamPerThread) return State().streams.contains(stream) ? stream : nullptr;
  const std::pair owner(std::this_thread::get_id(), current_device);
  return &State().per_thread_streams.try_emplace(owner, CUstream_st{current_device}).first->second;
}

// It follows all that new work on the stream has to, and is not yet part of the stream.
std::shared_ptr<Operation> NextOn(const CUstream_st& stream, std::function<void()> work) {
  const CUstream_st& legacy = State().default_streams.at(stream.device);
  std::vector after = {stream.last};
  if (stream.blocking) after.push_back(legacy.last);
  for (const CUstream_st* other : StreamsOf(stream.device)) {
    if (&stream == &legacy && other->blocking) after.push_back(other->last);
  }
  return std::make_shared<Operation>(Operation{std::move(work), std::move(after)});
}

void Enqueue(CUstream_st& stream, std::function<void()> work,
             std::shared_ptr<Operation> also_after = nullptr) {
  if (stream.capturing) {
    State().capture->calls.emplace_back([work](CUstream_st& target) { Enqueue(target, work); });
    return;
  }
  stream.last = NextOn(stream, std::move(work));
  stream.last->after.push_back(std::move(also_after));
  if (stream.blocking) return;
  ++State().background_calls;
  State().background_changed.notify_all();
}

const Region* RegionAt(const void* address, size_t bytes = 1) {
  const auto* first = static_cast<const char*>(address);
  auto region = State().regions.upper_bound(first);
  if (region == State().regions.begin()) return nullptr;
  --region;
  if (first >= region->first + region->second.size) return nullptr;
  if (first + bytes > region->first + region->second.size) Violate("a copy ran past its buffer");
  return &region->second;
}

void AddRegion(const void* data, size_t bytes, int device) {
  const auto* start = static_cast<const char*>(data);
  State().regions[start] = {start, bytes, device, current_device, ++State().regions_made};
}

cudaError_t Allocate(void** data, size_t bytes, int device) {
  const Call call;
  if (!MayCreate()) return last_error;
  *data = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  AddRegion(*data, bytes, device);
  return cudaSuccess;
}

cudaError_t Forget(void* data, bool owned) {
  const Call call;
  if (data == nullptr) return cudaSuccess;
  for (int device = 0; device < kDevices; ++device) FinishDevice(device);
  if (State().regions.erase(static_cast<const char*>(data)) == 0)
    return Violate("unknown memory was freed");
  if (owned) std::free(data);
  return cudaSuccess;
}

cudaError_t Copy(void* to, const void* from, size_t bytes, cudaStream_t handle, bool wait) {
  const Call call;
  CUstream_st* stream = Resolve(handle);
  if (stream == nullptr) return Violate("a copy used an unknown stream");
  const bool to_pageable = RegionAt(to, bytes) == nullptr;
  const bool from_pageable = RegionAt(from, bytes) == nullptr;
  if (from_pageable && !to_pageable && bytes <= kLargestEagerSend && !wait && !stream->capturing) {
    const std::string staged(static_cast<const char*>(from), bytes);
    Enqueue(*stream, [to, staged] { staged.copy(static_cast<char*>(to), staged.size()); });
    return cudaSuccess;
  }
  Enqueue(*stream, [=] { std::memmove(to, from, bytes); });
  if (wait || to_pageable || from_pageable) Finish(stream->last);
  return cudaSuccess;
}

// As seen on an H100: under CUDA_LAUNCH_BLOCKING, a stream gets nowhere until a busy one runs dry.
void AwaitBackground(int device) {
  Runtime& state = State();
  const auto is_busy = [&] {
    return std::ranges::any_of(state.streams, [&](const CUstream_st* other) {
      return other->device == device && !other->blocking && other->last && !other->last->done;
    });
  };
  const uint64_t drains = state.background_drains;
  const uint64_t give_up = state.background_calls + 10;
  while (is_busy() && state.background_drains == drains) {
    if (state.background_calls > give_up) {
      Violate("a stream was starved");
      return;
    }
    state.background_changed.wait(state.mutex);
  }
}

}  // namespace

void Reset(int capability) {
  Call call;
  call->capability = capability;
  call->creations_left = -1;
  call->context_error = call->count_error = cudaSuccess;
  call->violations.clear();
  call->peers.clear();
  current_device = 0;
  last_error = cudaSuccess;
}

std::vector<std::string> Violations() { return Call()->violations; }
int PeerLinks() { return static_cast<int>(Call()->peers.size()); }
void FailCreation(int nth) { Call()->creations_left = nth - 1; }
void FailCount(cudaError_t error) { Call()->count_error = error; }

void FailContext(cudaError_t error, cudaComputeMode mode) {
  Call call;
  call->context_error = error;
  call->compute_mode = mode;
}

std::vector<Region> Regions() {
  Call call;
  std::vector<Region> regions;
  for (const auto& [start, region] : call->regions) regions.push_back(region);
  return regions;
}

void DestroyContexts() {
  Call call;
  call->regions.clear();
  call->streams.clear();
  call->events.clear();
}

int LiveObjects() {
  Call call;
  return static_cast<int>(call->regions.size() + call->streams.size() + call->events.size());
}

void Launch(cudaStream_t stream, const std::vector<const void*>& pointers,
            std::function<void()> run) {
  Call call;
  CUstream_st* target = Resolve(stream);
  if (target == nullptr || target->device != current_device) {
    Violate("a kernel was launched on another device's stream");
    return;
  }
  for (const void* pointer : pointers) {
    const Region* region = RegionAt(pointer);
    if (pointer == nullptr ||
        (region != nullptr && (region->device == kHost || region->device == current_device ||
                               call->peers.contains({current_device, region->device})))) {
      continue;
    }
    Violate("a kernel touched memory that its device cannot reach", cudaErrorIllegalAddress);
    return;
  }
  Enqueue(*target, std::move(run));
  if (LaunchesBlock()) Finish(target->last);
}

// The toolkit's header gives these C linkage, so they are its functions in any namespace.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "fake"; }
const char* cudaGetErrorString(cudaError_t /*error*/) { return "the fake runtime refused"; }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return Call()->count_error;
}

// CUDA's order is not the bus's here.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* about, int device) {
  std::strcpy(about->name, "Fake");  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
  about->uuid.bytes[0] = static_cast<char>(device + 1);
  about->pciBusID = kDevices - device;
  about->totalGlobalMem = size_t{8} << 30;
  const int capability = Call()->capability;
  about->major = capability / 10;
  about->minor = capability % 10;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrComputeMode ? Call()->compute_mode : 2;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) return last_error = cudaErrorInvalidDevice;
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* possible, int device, int peer) {
  *possible = device + peer == 1 ? 1 : 0;
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned /*flags*/) {
  Call call;
  if (current_device + peer != 1)
    return Violate("peer access is impossible", cudaErrorInvalidDevice);
  if (call->peers.emplace(current_device, peer).second) return cudaSuccess;
  return last_error = cudaErrorPeerAccessAlreadyEnabled;
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  if (Call()->peers.erase({current_device, peer}) > 0) return cudaSuccess;
  return last_error = cudaErrorPeerAccessNotEnabled;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t{8} << 30;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** data, size_t bytes) { return Allocate(data, bytes, current_device); }
cudaError_t cudaMallocManaged(void** data, size_t bytes, unsigned /*flags*/) {
  return Allocate(data, bytes, kHost);
}
cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned /*flags*/) {
  return Allocate(data, bytes, kHost);
}
cudaError_t cudaFree(void* data) {
  if (data == nullptr && Call()->context_error != cudaSuccess) return Call()->context_error;
  return Forget(data, true);
}

cudaError_t cudaFreeHost(void* data) { return Forget(data, true); }
cudaError_t cudaHostUnregister(void* data) { return Forget(data, false); }

cudaError_t cudaHostRegister(void* data, size_t bytes, unsigned /*flags*/) {
  const Call call;
  if (RegionAt(data) != nullptr) return Violate("memory was registered twice");
  AddRegion(data, bytes, kHost);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  const Call call;
  *device = host;
  return RegionAt(host) != nullptr ? cudaSuccess : Violate("pageable memory was mapped");
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/) {
  return Copy(to, from, bytes, nullptr, true);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return Copy(to, from, bytes, stream, false);
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind /*kind*/,
                              cudaStream_t stream) {
  if (width > to_pitch || width > from_pitch) return cudaErrorInvalidPitchValue;
  for (size_t row = 0; row < height; ++row) {
    Copy(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch,
         width, stream, false);
  }
  return last_error;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemcpyBatchAsync(void* const* to, const void* const* from, const size_t* sizes,
                                 size_t count, cudaMemcpyAttributes* /*attributes*/,
                                 size_t* /*firsts*/, size_t /*attribute_count*/,
                                 cudaStream_t stream) {
#elif CUDART_VERSION >= 12080
cudaError_t cudaMemcpyBatchAsync(void** to, void** from, size_t* sizes, size_t count,
                                 cudaMemcpyAttributes* /*attributes*/, size_t* /*firsts*/,
                                 size_t /*attribute_count*/, size_t* /*failed*/,
                                 cudaStream_t stream) {
#endif
#if CUDART_VERSION >= 12080
  if (stream == nullptr) return cudaErrorInvalidValue;
  for (size_t i = 0; i < count; ++i) Copy(to[i], from[i], sizes[i], stream, false);
  return last_error;
}
#endif

cudaError_t cudaMemsetAsync(void* data, int value, size_t bytes, cudaStream_t stream) {
  Launch(stream, {data}, [=] { std::memset(data, value, bytes); });
  return last_error;
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemPrefetchAsync(const void* data, size_t /*bytes*/, cudaMemLocation /*to*/,
                                 unsigned /*flags*/, cudaStream_t stream) {
#else
  cudaError_t cudaMemPrefetchAsync(const void* data, size_t /*bytes*/, int /*to*/,
                                   cudaStream_t stream) {
#endif
  Launch(stream, {data}, nullptr);
  return last_error;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t handle, cudaHostFn_t function, void* argument) {
  const Call call;
  CUstream_st* stream = Resolve(handle);
  if (stream == nullptr) return Violate("a host function used an unknown stream");
  Enqueue(*stream, [=] { function(argument); });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  Call call;
  if (!MayCreate()) return last_error;
  *stream = new CUstream_st{current_device, (flags & cudaStreamNonBlocking) == 0};
  call->streams.insert(*stream);
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  Call call;
  if (call->streams.erase(stream) == 0) return Violate("an unknown stream was destroyed");
  Finish(stream->last);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  Call call;
  CUstream_st* stream = Resolve(handle);
  if (stream == nullptr || stream->capturing) return Violate("a stream could not be waited for");
  if (stream->blocking && LaunchesBlock()) AwaitBackground(stream->device);
  // The legacy stream waits for the blocking ones, but they do not wait for it.
  if (stream == Resolve(cudaStreamLegacy)) Enqueue(*stream, nullptr);
  Finish(stream->last);
  if (!stream->blocking) ++call->background_drains;
  call->background_changed.notify_all();
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const Call call;
  FinishDevice(current_device);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  Call call;
  if (!MayCreate()) return last_error;
  *event = new CUevent_st{current_device, (flags & cudaEventDisableTiming) == 0};
  call->events.insert(*event);
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  Call call;
  if (call->events.erase(event) == 0) return Violate("an unknown event was destroyed");
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t handle, unsigned flags) {
  Call call;
  CUstream_st* stream = Resolve(handle);
  if (stream == nullptr || !call->events.contains(event) || event->device != stream->device)
    return Violate("an event was recorded on another device's stream, or is unknown");
  const auto record = [event](CUstream_st& target) {
    // An event without timing leaves nothing on the stream for cudaStreamSynchronize to wait for.
    if (event->timing) Enqueue(target, nullptr);
    event->recorded = event->timing ? target.last : NextOn(target, nullptr);
  };
  event->captured = stream->capturing;
  if (!stream->capturing) record(*stream);
  if (stream->capturing && flags == cudaEventRecordExternal)
    call->capture->calls.emplace_back(record);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cudaEventRecordWithFlags(event, stream, 0);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned /*flags*/) {
  Call call;
  CUstream_st* stream = Resolve(handle);
  if (stream == nullptr || !call->events.contains(event))
    return Violate("a wait had an unknown handle");
  if (event->captured && call->capture) stream->capturing = true;
  Enqueue(*stream, nullptr, event->recorded);
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  Call call;
  if (!call->events.contains(event)) return Violate("an unknown event was waited for");
  Finish(event->recorded);
  return cudaSuccess;
}

// The work makes progress at every third look.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  thread_local unsigned looks = 0;
  return ++looks % 3 == 0 ? cudaEventSynchronize(event) : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  const Call call;
  for (const CUevent_st* event : {start, end}) {
    if (!event->timing || !event->recorded || !event->recorded->done ||
        event->device != end->device)
      return Violate("an event has no time, or is another device's");
  }
  *milliseconds =
      std::chrono::duration<float, std::milli>(end->recorded->ended - start->recorded->ended)
          .count();
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  Call call;
  if (!call->streams.contains(stream)) return Violate("the default stream cannot be captured");
  stream->capturing = true;
  call->capture = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  Call call;
  for (CUstream_st* stream : call->streams) stream->capturing = false;
  for (CUevent_st* event : call->events) event->captured = false;
  *graph = call->capture.release();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  const Call call;
  CUstream_st* stream = Resolve(handle);
  if (stream == nullptr || stream->device != current_device)
    return Violate("a graph was launched on another device's stream");
  for (const auto& replay : executable->calls) replay(*stream);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace gpuferry::fake_cuda
