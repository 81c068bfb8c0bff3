#include "server/gpu/cuda/cuda_gpu.h"

#include <absl/strings/numbers.h>

#include <limits>
#include <vector>

#include "kernels/launch.h"
#include "kernels/staged/copy_threads.h"
#include "kernels/staged/staged_copier.h"
#include "lib/base/files.h"
#include "lib/model/errors.h"
#include "server/machine/cuda_driver.h"
#include "server/machine/host/host_facts.h"

namespace gpuferry {
namespace {

constexpr uint64_t kGateTimeoutNs = 200'000'000;

cudaStream_t Raw(Stream stream) { return static_cast<cudaStream_t>(stream.handle); }
cudaEvent_t Raw(Event event) { return static_cast<cudaEvent_t>(event.handle); }

cudaError_t PrefetchTo(Span span, int ordinal, bool to_device, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
  const cudaMemLocation location{to_device ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost,
                                 ordinal};
  return cudaMemPrefetchAsync(span.host, span.size, location, 0, stream);
#else
  return cudaMemPrefetchAsync(span.host, span.size, to_device ? ordinal : cudaCpuDeviceId, stream);
#endif
}

bool HasBatchCall() {
  constexpr int kFirstVersion = 12080;
  int driver = 0;
  return cudaDriverGetVersion(&driver) == cudaSuccess &&
         std::min(driver, CUDART_VERSION) >= kFirstVersion;
}

cudaError_t QueueBatch([[maybe_unused]] CopyList& copies, [[maybe_unused]] cudaStream_t stream) {
#if CUDART_VERSION >= 12080
  auto& [routes, to, from, sizes] = copies;
  cudaMemcpyAttributes attributes{.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
  size_t first = 0;
#if CUDART_VERSION >= 13000
  return cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), sizes.size(), &attributes,
                              &first, 1, stream);
#else
  size_t failed = 0;
  return cudaMemcpyBatchAsync(to.data(), from.data(), sizes.data(), sizes.size(), &attributes,
                              &first, 1, &failed, stream);
#endif
#else
  return cudaErrorNotSupported;
#endif
}

class CudaGpu final : public Gpu {
 public:
  explicit CudaGpu(int ordinal) : ordinal_(ordinal) {}

  absl::Status Initialize() {
    Select();
    multiprocessors_ = Attribute(cudaDevAttrMultiProcessorCount);
    traits_.copy_engines = Attribute(cudaDevAttrAsyncEngineCount);
    traits_.migrates_on_demand = Attribute(cudaDevAttrConcurrentManagedAccess) != 0;
    traits_.has_batch_call = HasBatchCall();
    traits_.launches_block = EnvironmentValue("CUDA_LAUNCH_BLOCKING").value_or("0") != "0";
    if (uint32_t queues = 0;
        absl::SimpleAtoi(EnvironmentValue("CUDA_DEVICE_MAX_CONNECTIONS").value_or(""), &queues) &&
        queues > 0) {
      traits_.hardware_queues = std::min(queues, 32U);
    }
    staging_.threads = std::min(staging_.threads, ReadHostFacts().threads);
    traits_.staging_bytes = staging_.PinnedBytes();
    RETURN_IF_ERROR(status_);
    ASSIGN_OR_RETURN(gate_, Allocate(MemoryKind::kPinned, sizeof(GateFlags)));
    ASSIGN_OR_RETURN(first_wrong_, Allocate(MemoryKind::kDevice, sizeof(uint64_t)));
    return absl::OkStatus();
  }

  const GpuTraits& traits() const override { return traits_; }
  absl::Status status() const override { return status_; }

  absl::StatusOr<Buffer> Allocate(MemoryKind kind, uint64_t bytes) override {
    Select();
    cached_.MakeRoomFor(kind, bytes);
    return CudaAllocate(kind, bytes);
  }

  BufferCache& buffer_cache() override { return cached_; }

  absl::StatusOr<Buffer> Register(Span pageable, Access access) override {
    Select();
    return CudaRegister(pageable, access);
  }

  bool SetPeerAccess(Gpu& peer, bool enabled) override {
    Select();
    const int other = dynamic_cast<CudaGpu&>(peer).ordinal_;
    int possible = 0;
    Check(cudaDeviceCanAccessPeer(&possible, ordinal_, other), "ask about peer access");
    if (possible == 0) return false;
    const cudaError_t error =
        enabled ? cudaDeviceEnablePeerAccess(other, 0) : cudaDeviceDisablePeerAccess(other);
    cudaGetLastError();
    return error == cudaSuccess || error == cudaErrorPeerAccessAlreadyEnabled ||
           error == cudaErrorPeerAccessNotEnabled;
  }

  Owned<Stream> CreateStream() override {
    Select();
    cudaStream_t stream = nullptr;
    Check(cudaStreamCreate(&stream), "create a stream");
    return {Stream{stream}, [stream] { cudaStreamDestroy(stream); }};
  }

  Owned<Event> CreateEvent(EventUse use) override {
    Select();
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(
              &event, use == EventUse::kTiming ? cudaEventDefault : cudaEventDisableTiming),
          "create an event");
    return {Event{event, use}, [event] { cudaEventDestroy(event); }};
  }

  void Copy(Span to, Span from, Stream stream) override {
    Select();
    Check(cudaMemcpyAsync(to.address(), from.address(), from.size, cudaMemcpyDefault, Raw(stream)),
          "queue a copy");
  }

  void CopyBlocking(Span to, Span from) override {
    Select();
    Check(cudaMemcpy(to.address(), from.address(), from.size, cudaMemcpyDefault), "copy");
  }

  void CopyStagedAfter(Span to, Span from, Stream stream) override {
    Select();
    if (staged_ == nullptr) staged_ = std::make_unique<StagedCopier>(staging_);
    Check(from.kind == MemoryKind::kDevice
              ? staged_->ToHost(to.host, from.device, from.size, Raw(stream))
              : staged_->ToDevice(to.device, from.host, from.size, Raw(stream)),
          "make a staged copy");
  }

  void StageOnHost(Span to, Span from) override {
    if (copy_threads_ == nullptr) copy_threads_ = std::make_unique<CopyThreads>(staging_.threads);
    copy_threads_->Copy({.pinned = reinterpret_cast<char*>(to.host),
                         .host = {reinterpret_cast<char*>(from.host)},
                         .bytes = from.size});
  }

  void Copy2D(Span to, Span from, uint64_t rows, uint64_t row_bytes, Stream stream) override {
    Select();
    Check(cudaMemcpy2DAsync(to.address(), to.size / rows, from.address(), from.size / rows,
                            row_bytes, rows, cudaMemcpyDefault, Raw(stream)),
          "queue a 2D copy");
  }

  void CopyBatch(CopyList& copies, Stream stream) override {
    Select();
    Check(QueueBatch(copies, Raw(stream)), "queue a batch of copies");
  }

  void Launch(const Kernel& kernel, const KernelArgs& args, Stream stream) override {
    Select();
    Dispatch(kernel.id, args, Raw(stream));
    Check(cudaGetLastError(), "launch a kernel");
  }

  void Prefetch(Span managed, Side side, Stream stream) override {
    Select();
    Check(PrefetchTo(managed, ordinal_, side == Side::kDevice, Raw(stream)),
          "prefetch managed memory");
  }

  void TouchOnHost(Span managed) override {
    constexpr uint64_t kPage = 4096;
    const volatile std::byte* data = managed.host;
    for (uint64_t offset = 0; offset < managed.size; offset += kPage) {
      [[maybe_unused]] const std::byte read = data[offset];
    }
  }

  void Record(Event event, Stream stream) override {
    Select();
    // During graph capture, a timing event needs cudaEventRecordExternal to get a timestamp.
    const bool as_node = capturing_ && event.use == EventUse::kTiming;
    Check(cudaEventRecordWithFlags(Raw(event), Raw(stream),
                                   as_node ? cudaEventRecordExternal : cudaEventRecordDefault),
          "record an event");
  }

  void StreamWaitEvent(Stream stream, Event event) override {
    Select();
    Check(cudaStreamWaitEvent(Raw(stream), Raw(event), 0), "make a stream wait");
  }

  void Synchronize(Stream stream) override {
    Select();
    Check(cudaStreamSynchronize(Raw(stream)), "finish a stream's work");
  }

  void Synchronize(Event event) override {
    Check(cudaEventSynchronize(Raw(event)), "reach an event");
  }

  void SynchronizeDevice() override {
    Select();
    Check(cudaDeviceSynchronize(), "finish the GPU's work");
  }

  double ElapsedSeconds(Event start, Event end) override {
    float milliseconds = 0;
    Check(cudaEventElapsedTime(&milliseconds, Raw(start), Raw(end)), "read an event's time");
    return milliseconds / 1e3;
  }

  void CloseGate(Stream stream) override {
    Select();
    gate().open = 0;
    gate().timed_out = 0;
    LaunchGate(reinterpret_cast<GateFlags*>(gate_->device), kGateTimeoutNs, Raw(stream));
    Check(cudaGetLastError(), "launch the gate kernel");
  }

  void OpenGate() override { gate().open = 1; }
  bool GateTimedOut() override { return gate().timed_out != 0; }

  Owned<Graph> Capture(Stream origin, absl::FunctionRef<void()> issue) override {
    Select();
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    Check(cudaStreamBeginCapture(Raw(origin), cudaStreamCaptureModeThreadLocal), "begin a graph");
    capturing_ = true;
    issue();
    capturing_ = false;
    Check(cudaStreamEndCapture(Raw(origin), &graph), "end a graph");
    if (graph == nullptr) return {};
    Check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "prepare a graph");
    Check(cudaGraphDestroy(graph), "release a graph");
    return {Graph{executable}, [executable] { cudaGraphExecDestroy(executable); }};
  }

  void Replay(Graph graph, Stream stream) override {
    Select();
    Check(cudaGraphLaunch(static_cast<cudaGraphExec_t>(graph.handle), Raw(stream)),
          "replay a graph");
  }

  Traffic StartTraffic(Span to, Span from) override {
    return {{},
            [this,
             traffic = std::make_shared<CudaTraffic>(ordinal_, to, from, traits_.launches_block)] {
              status_.Update(traffic->Stop());
            }};
  }

  void Fill(Span span, Pattern pattern) override {
    if (span.size == 0) return;  // CUDA refuses an empty grid.
    Select();
    LaunchFill(span.device, span.size, pattern, nullptr);
    Check(cudaGetLastError(), "launch the fill kernel");
    Synchronize(kDefaultStream);
  }

  std::optional<uint64_t> FindWrongByte(Span span, Pattern pattern) override {
    Select();
    constexpr uint64_t kNone = std::numeric_limits<uint64_t>::max();
    uint64_t offset = kNone;
    Check(cudaMemsetAsync(first_wrong_->device, 0xFF, sizeof offset), "reset the check");
    LaunchCheck(span.device, span.size, pattern,
                reinterpret_cast<unsigned long long*>(first_wrong_->device), nullptr);
    Check(cudaGetLastError(), "launch the check kernel");
    Check(cudaMemcpy(&offset, first_wrong_->device, sizeof offset, cudaMemcpyDefault),
          "check data");
    return offset == kNone ? std::nullopt : std::optional(offset);
  }

 private:
  void Select() { Check(cudaSetDevice(ordinal_), "select this GPU"); }

  void Check(cudaError_t error, std::string_view action) {
    if (error != cudaSuccess) status_.Update(CudaStatus(error, action));
  }

  int Attribute(cudaDeviceAttr attribute) {
    int value = 0;
    Check(cudaDeviceGetAttribute(&value, attribute, ordinal_), "describe this GPU");
    return value;
  }

  GateFlags& gate() { return *reinterpret_cast<GateFlags*>(gate_->host); }

  void Dispatch(KernelId id, const KernelArgs& args, cudaStream_t stream) const {
    switch (id) {
      case KernelId::kCopy:
        return LaunchCopy(args, CopySource::kDevice, multiprocessors_, stream);
      case KernelId::kCopyFromHost:
        return LaunchCopy(args, CopySource::kHost, multiprocessors_, stream);
      case KernelId::kDuplexCopy:
        return LaunchDuplexCopy(args, stream);
      case KernelId::kTransform:
        return LaunchTransform(args, stream);
      case KernelId::kGather:
        return LaunchGather(args, stream);
      case KernelId::kScatter:
        return LaunchScatter(args, stream);
      case KernelId::kAdd:
        return LaunchAdd(args, stream);
      case KernelId::kHypot:
        return LaunchHypot(args, stream);
      case KernelId::kPolar:
        return LaunchPolar(args, stream);
      case KernelId::kMatmul:
        return LaunchMatmul(args, stream);
      case KernelId::kHeat:
        return LaunchHeat(args, stream);
      case KernelId::kSynthetic:
        return LaunchSynthetic(args, stream);
      case KernelId::kSpin:
        return LaunchSpin(args, stream);
    }
  }

  int ordinal_;
  int multiprocessors_ = 0;
  GpuTraits traits_;
  absl::Status status_;
  bool capturing_ = false;
  Buffer gate_;
  Buffer first_wrong_;
  BufferCache cached_;
  StagedCopier::Options staging_;
  std::unique_ptr<CopyThreads> copy_threads_;
  std::unique_ptr<StagedCopier> staged_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Gpu>> OpenCudaGpu(int ordinal) {
  auto gpu = std::make_unique<CudaGpu>(ordinal);
  RETURN_IF_ERROR(gpu->Initialize());
  return gpu;
}

}  // namespace gpuferry
