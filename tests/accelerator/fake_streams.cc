// The fake driver's contexts, streams, events and graphs.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <utility>

#include "tests/accelerator/fake_driver.h"
#include "tests/accelerator/fake_state.h"

namespace fake {
namespace {

std::atomic<pid_t> initialized_by = 0;
std::array<CUctx_st, 2>& primary_contexts = *new std::array<CUctx_st, 2>{{{0}, {1}}};
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local bool in_stream_thread = false;

bool AllDone(const Operations& operations) {
  return std::ranges::all_of(operations, [](const auto& operation) { return operation->done; });
}

void Serve(CUstream stream) {
  in_stream_thread = true;
  State& state = Call::TheState();
  std::unique_lock lock(state.mutex);
  while (true) {
    stream->changed.wait(lock, [&] { return stream->ended || !stream->queue.empty(); });
    if (stream->queue.empty()) return;
    Operation& operation = *stream->queue.front();
    state.finished.wait(lock, [&] { return AllDone(operation.after); });
    lock.unlock();
    if (operation.work) operation.work();
    lock.lock();
    operation = {.done = true};
    stream->queue.pop_front();
    state.finished.notify_all();
  }
}

CUstream NewStream(bool blocking) {
  auto* stream = new CUstream_st{current, blocking};
  current->streams.insert(stream);
  std::thread(Serve, stream).detach();
  return stream;
}

void End(CUstream stream) {
  stream->ended = true;
  stream->changed.notify_all();
}

CUresult EndContext(CUcontext context) {
  Call call;
  CUcontext before = std::exchange(current, context);
  call.AwaitDevice();
  current = before;
  std::ranges::for_each(context->streams, End);
  *context = {context->device};
  FreeMemoryOf(context);
  return CUDA_SUCCESS;
}

}  // namespace

Call::Call(const char* name) {
  State& state = TheState();
  ++state.calls;
  if (current == nullptr) error = CUDA_ERROR_INVALID_CONTEXT;
  if (in_stream_thread) error = CUDA_ERROR_NOT_PERMITTED;
  if (initialized_by != getpid()) error = CUDA_ERROR_NOT_INITIALIZED;
  if (state.failing == name && --state.calls_until_failure == 0) error = CUDA_ERROR_OUT_OF_MEMORY;
}

State& Call::TheState() {
  static State& state = *new State;
  return state;
}

bool Call::MayWait() {
  if (capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED || TheState().captures.empty()) return true;
  for (CUgraph graph : TheState().captures) graph->spoiled = true;
  error = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  return false;
}

void Call::Await(const Operations& operations) {
  TheState().finished.wait(lock_, [&] { return AllDone(operations); });
}

void Call::Unlocked(const std::function<void()>& work) {
  lock_.unlock();
  work();
  lock_.lock();
}

void Call::AwaitDevice() {
  Operations all;
  for (CUstream stream : current->streams) {
    if (!stream->queue.empty()) all.push_back(stream->queue.back());
  }
  Await(all);
}

CUstream Resolve(CUstream stream) {
  thread_local std::map<CUcontext, CUstream> per_thread;
  if (current->legacy == nullptr) current->legacy = NewStream(true);
  if (stream == nullptr || stream == CU_STREAM_LEGACY) return current->legacy;
  if (stream != CU_STREAM_PER_THREAD) return current->streams.contains(stream) ? stream : nullptr;
  CUstream& own = per_thread[current];
  if (own == nullptr || own->ended) own = NewStream(true);
  return own;
}

Operations Before(CUstream stream) {
  Operations before;
  for (CUstream other : current->streams) {
    const bool joined = (stream == current->legacy && other->blocking) ||
                        (other == current->legacy && stream->blocking);
    if ((other == stream || joined) && !other->queue.empty()) before.push_back(other->queue.back());
  }
  return before;
}

Operations Enqueue(CUstream stream, std::function<void()> work, const Operations& also_after) {
  if (stream->capture != nullptr) {
    stream->capture->work.push_back(std::move(work));
    return {};
  }
  Operations after = Before(stream);
  after.insert(after.end(), also_after.begin(), also_after.end());
  stream->queue.push_back(
      std::make_shared<Operation>(Operation{std::move(work), std::move(after)}));
  stream->changed.notify_all();
  return {stream->queue.back()};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

bool FakeFail(const char* function, int nth) {
  const Call call;
  call->failing = function;
  return std::exchange(call->calls_until_failure, nth) <= 0;
}
void FakeBeAnotherDriver(bool other) { Call()->another_driver = other; }
uint64_t FakeCalls() { return Call()->calls--; }

CUresult cuInit(unsigned /*flags*/) {
  pid_t first = 0;
  const bool ours = initialized_by.compare_exchange_strong(first, getpid()) || first == getpid();
  return ours ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 2;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* /*text*/, int /*room*/, CUdevice /*device*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &primary_contexts.at(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return EndContext(&primary_contexts.at(device));
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  current = *context = new CUctx_st{device};
  return CUDA_SUCCESS;
}

CUresult cuCtxDestroy(CUcontext context) { return EndContext(context); }

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  const Call call;
  if (call) *device = current->device;
  return call.error;
}

CUresult cuCtxSynchronize() {
  Call call;
  if (call && call.MayWait()) call.AwaitDevice();
  return call.error;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  const Call call;
  if (call) *stream = NewStream((flags & CU_STREAM_NON_BLOCKING) == 0);
  return call.error;
}

CUresult cuStreamDestroy(CUstream stream) {
  Call call;
  call.Await(Before(stream));
  current->streams.erase(stream);
  End(stream);
  return CUDA_SUCCESS;
}

// A blocking stream does not wait for the legacy stream here.
CUresult cuStreamSynchronize(CUstream handle) {
  Call call;
  if (!call || !call.MayWait()) return call.error;
  CUstream stream = Resolve(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (stream == current->legacy || !stream->queue.empty()) call.Await(Before(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const Call call;
  Enqueue(Resolve(stream), nullptr, event->after);
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* argument) {
  const Call call;
  Enqueue(Resolve(stream), [=] { function(argument); });
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  const Call call;
  if (call) current->events.insert(*event = new CUevent_st);
  return call.error;
}

CUresult cuEventDestroy(CUevent event) {
  const Call call;
  if (current->events.erase(event) == 0) std::abort();
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  const Call call;
  if (!call) return call.error;
  if (!current->events.contains(event)) std::abort();
  CUstream stream = Resolve(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  if (stream->capture != nullptr) stream->capture->spoiled = true;
  event->after = Before(stream);
  return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
  Call call;
  if (!call || !call.MayWait()) return call.error;
  return AllDone(event->after) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  Call call;
  if (call && call.MayWait()) call.Await(event->after);
  return call.error;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  Call()->captures.insert(stream->capture = new CUgraph_st);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const Call call;
  if (!call) return call.error;
  CUstream stream = Resolve(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  *status = stream->capture ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const Call call;
  call->captures.erase(*graph = std::exchange(stream->capture, nullptr));
  return (*graph)->spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  *executable = reinterpret_cast<CUgraphExec>(graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  const Call call;
  for (const auto& work : reinterpret_cast<CUgraph>(executable)->work)
    Enqueue(Resolve(stream), work);
  return CUDA_SUCCESS;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace fake
