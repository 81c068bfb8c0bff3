#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstring>
#include <set>
#include <string_view>

#include "lib/base/units.h"
#include "lib/model/errors.h"
#include "server/gpu/kernel.h"
#include "server/gpu/simulator/sim_machine.h"
#include "server/gpu/simulator/sim_memory.h"

namespace gpuferry {
namespace {

constexpr double kCallSeconds = 2e-6;
constexpr double kWakeSeconds = 3e-6;
constexpr double kCopyLatency = 2.5e-6;
constexpr double kRowSeconds = 10e-9;
constexpr double kKernelLatency = 3e-6;
constexpr double kFaultLatency = 30e-6;
constexpr double kGateTimeout = 0.2;
constexpr size_t kLaunchQueueDepth = 1024;
// The driver takes a pageable source up to this size at once, and returns before it has arrived.
constexpr uint64_t kInlineCopyBytes = 64 * kKiB;
constexpr double kFaultingShare = 0.25;
constexpr double kKernelLinkShare = 0.95;
constexpr double kRemoteNodeShare = 0.31;
constexpr double kStagedShare = 0.8;
constexpr uint64_t kSmallestStagedCopy = kMiB;

SimHandle& Recorded(Event event) { return *static_cast<SimHandle*>(event.handle); }

size_t Digest(const std::vector<Span>& spans) {
  size_t digest = 0;
  for (const Span& span : spans) {
    digest = digest * 31 + std::hash<std::string_view>()(
                               {reinterpret_cast<const char*>(span.address()), span.size});
  }
  return digest;
}

Span SpanAt(const void* address, uint64_t bytes) {
  return {.host = static_cast<std::byte*>(const_cast<void*>(address)), .size = bytes};
}

// Turns each Gpu call into timed work for the SimScheduler. In a verified pass the work also moves
// real data, in virtual-time order, so that missing synchronisation gives a wrong result.
class SimGpu final : public Gpu {
 public:
  SimGpu(SimHost& host, uint32_t index)
      : host_(host),
        index_(index),
        traits_{.copy_engines = host.config().copy_engines,
                .migrates_on_demand = host.config().model.migrates_on_demand,
                .launches_block = host.config().launches_block,
                .staging_bytes = 64 * kMiB,
                // A K80 needs a build with CUDA 11.
                .has_batch_call = host.config().model.key != "k80"},
        memory_(host),
        scheduler_(traits_.copy_engines, traits_.hardware_queues,
                   host.config().model.duplex_share) {
    host.Attach(index, scheduler_);
  }

  const GpuTraits& traits() const override { return traits_; }
  absl::Status status() const override { return status_; }

  absl::StatusOr<Buffer> Allocate(MemoryKind kind, uint64_t bytes) override {
    cached_.MakeRoomFor(kind, bytes);
    ASSIGN_OR_RETURN(Buffer buffer, memory_.Allocate(kind, bytes));
    const Span span = *buffer;
    // As in CUDA, freeing memory waits for the work that may use it.
    return Buffer(span, [this, kept = std::make_shared<Buffer>(std::move(buffer))] {
      if (scheduler_.pending() > 0) SynchronizeDevice();
    });
  }

  BufferCache& buffer_cache() override { return cached_; }

  absl::StatusOr<Buffer> Register(Span pageable, Access /*access*/) override {
    if (host_.config().confidential)
      return absl::UnimplementedError("confidential computing does not allow registering memory");
    return memory_.Register(pageable);
  }

  bool SetPeerAccess(Gpu& peer, bool enabled) override {
    const bool possible = host_.config().ShareSwitch(index_, dynamic_cast<SimGpu&>(peer).index_);
    peer_access_ = possible && enabled;
    return possible;
  }

  Owned<Stream> CreateStream() override {
    SimStream* stream = scheduler_.AddStream();
    return {Stream{stream}, [this, stream] {
              Synchronize(Stream{stream});
              scheduler_.RemoveStream(stream);
            }};
  }

  Owned<Event> CreateEvent(EventUse use) override {
    auto recorded = std::make_shared<SimHandle>();
    return {Event{recorded.get(), use}, [recorded] {}};
  }

  void Copy(Span to, Span from, Stream stream) override {
    if (recording_ != nullptr) return recording_->push_back([=, this] { Copy(to, from, stream); });
    SimWork work = CopyWork(to, from);
    const bool taken_at_once = from.kind == MemoryKind::kPageable && from.size <= kInlineCopyBytes;
    if (host_.verifying() && taken_at_once) {
      AttachData(work, {}, to.First(from.size),
                 [to, taken = std::vector(from.host, from.host + from.size)] {
                   std::ranges::copy(taken, to.address());
                 });
    } else if (host_.verifying()) {
      const bool to_peer = to.kind == MemoryKind::kDevice && memory_.KindAt(to.device) != to.kind;
      const bool dropped = (fault() == SimFault::kPeer && to_peer && peer_access_) ||
                           (fault() == SimFault::kLoaded && host_.has_traffic());
      AttachData(work, {from}, to.First(from.size), [=] {
        if (!dropped) std::memmove(to.address(), from.address(), from.size);
      });
    }
    const SimHandle copy = Submit(stream, std::move(work));
    if (!taken_at_once && (from.kind == MemoryKind::kPageable || to.kind == MemoryKind::kPageable))
      WaitFor({copy});
  }

  void CopyBlocking(Span to, Span from) override {
    Copy(to, from, kDefaultStream);
    if (from.kind != MemoryKind::kPageable && to.kind != MemoryKind::kPageable)
      Synchronize(kDefaultStream);
  }

  void CopyStagedAfter(Span to, Span from, Stream stream) override {
    staging_ = true;
    Copy(to, from, stream);
    staging_ = false;
    Synchronize(stream);
  }

  void StageOnHost(Span to, Span from) override {
    host_.Parallel(host_.threads(), from.size, {.bytes = static_cast<double>(from.size)},
                   [&](uint64_t first, uint64_t end) {
                     std::memcpy(to.host + first, from.host + first, end - first);
                   });
  }

  void Copy2D(Span to, Span from, uint64_t rows, uint64_t row_bytes, Stream stream) override {
    SimWork work = CopyWork(to, from.First(rows * row_bytes));
    work.latency += static_cast<double>(rows) * kRowSeconds;
    if (host_.verifying()) {
      AttachData(work, {from}, to.First(row_bytes), [=] {
        for (uint64_t row = 0; row < rows; ++row) {
          std::memcpy(to.address() + row * (to.size / rows),
                      from.address() + row * (from.size / rows), row_bytes);
        }
      });
    }
    Submit(stream, std::move(work));
  }

  // As in a graph, the host pays for one call and the copy engine for every copy.
  void CopyBatch(CopyList& copies, Stream stream) override {
    host_.Spend(4 * kCallSeconds);
    replaying_ = true;
    for (const auto& [to, from] : copies.routes) Copy(to, from, stream);
    replaying_ = false;
  }

  void Launch(const Kernel& kernel, const KernelArgs& args, Stream stream) override {
    if (recording_ != nullptr)
      return recording_->push_back([=, this] { Launch(kernel, args, stream); });
    // Lazy loading of a kernel waits for all running ones, the gate included.
    if (loaded_.insert(kernel.id).second) TimeOutGate();
    SimWork work = KernelWork(kernel, args);
    if (host_.verifying() && status_.ok()) {
      const KernelCost cost = kernel.cost(args);
      std::vector<Span> inputs;
      for (const void* input : args.inputs) {
        if (input != nullptr) inputs.push_back(SpanAt(input, cost.input_bytes));
      }
      const Span output = SpanAt(args.output, cost.output_bytes);
      AttachData(work, std::move(inputs), output, [=, this] {
        kernel.run_on_cpu(args, 0, kernel.items(args));
        if (fault() == SimFault::kKernel) MaybeCorrupt(output, true);
      });
    }
    const SimHandle launch = Submit(stream, std::move(work));
    if (traits_.launches_block && !replaying_) WaitFor({launch});
  }

  void Prefetch(Span managed, Side side, Stream stream) override {
    SimWork work{.engine = side == Side::kDevice ? SimEngine::kSend : SimEngine::kReceive,
                 .latency = kFaultLatency};
    const auto moved = static_cast<double>(memory_.Migrate(managed.host, managed.size, side));
    (side == Side::kDevice ? work.sending : work.receiving) =
        LinkSeconds(work.engine, managed.host, moved);
    if (host_.verifying()) AttachData(work, {}, managed, [] {});
    Submit(stream, std::move(work));
  }

  void TouchOnHost(Span managed) override {
    const auto moved =
        static_cast<double>(memory_.Migrate(managed.host, managed.size, Side::kHost));
    host_.Spend(kFaultLatency +
                LinkSeconds(SimEngine::kReceive, managed.host, moved) / kFaultingShare);
    if (host_.verifying()) MaybeCorrupt(managed, false);
  }

  void Record(Event event, Stream stream) override {
    if (recording_ != nullptr) return recording_->push_back([=, this] { Record(event, stream); });
    Recorded(event) = Submit(stream, {});
  }

  void StreamWaitEvent(Stream stream, Event event) override {
    if (recording_ != nullptr)
      return recording_->push_back([=, this] { StreamWaitEvent(stream, event); });
    Submit(stream, {}, Recorded(event));
  }

  void Synchronize(Stream stream) override {
    if (stream.handle == nullptr) return SynchronizeDevice();
    const std::deque<SimHandle>& operations = static_cast<SimStream*>(stream.handle)->operations;
    if (!operations.empty()) WaitFor({operations.back()});
  }

  void Synchronize(Event event) override {
    if (Recorded(event) != nullptr) WaitFor({Recorded(event)});
  }

  void SynchronizeDevice() override { WaitFor(scheduler_.Tails()); }

  double ElapsedSeconds(Event start, Event end) override {
    for (const Event event : {start, end}) {
      if (event.use != EventUse::kTiming || Recorded(event) == nullptr ||
          Recorded(event)->ended == kNever) {
        status_.Update(absl::InternalError("an event's time was read before it had one"));
        return 0;
      }
    }
    return Recorded(end)->ended - Recorded(start)->ended;
  }

  void CloseGate(Stream stream) override {
    gate_timed_out_ = false;
    gate_ = Submit(stream, {});
    gate_->issued = kNever;
    if (traits_.launches_block) TimeOutGate();
  }

  void OpenGate() override {
    if (gate_ != nullptr) std::exchange(gate_, nullptr)->issued = host_.Now();
  }

  bool GateTimedOut() override { return gate_timed_out_; }

  Owned<Graph> Capture(Stream /*origin*/, absl::FunctionRef<void()> issue) override {
    auto recording = std::make_shared<Recording>();
    recording_ = recording.get();
    issue();
    recording_ = nullptr;
    return {Graph{recording.get()}, [recording] {}};
  }

  // The calls go to the streams that they were captured on, so `stream` must be the origin.
  void Replay(Graph graph, Stream /*stream*/) override {
    host_.Spend(4 * kCallSeconds);
    replaying_ = true;
    for (const std::function<void()>& call : *static_cast<Recording*>(graph.handle)) call();
    replaying_ = false;
  }

  Traffic StartTraffic(Span to, Span from) override {
    const SimEngine direction =
        to.kind == MemoryKind::kDevice ? SimEngine::kSend : SimEngine::kReceive;
    const std::optional<uint32_t> node = host_.NodeAt(to.host != nullptr ? to.host : from.host);
    host_.SetTraffic(index_, node, direction, true);
    return {{}, [=, this] { host_.SetTraffic(index_, node, direction, false); }};
  }

  void Fill(Span span, Pattern pattern) override {
    SynchronizeDevice();
    if (span.kind == MemoryKind::kManaged) memory_.Migrate(span.device, span.size, Side::kDevice);
    if (host_.verifying()) FillOnHost(span.device, 0, span.size, pattern);
  }

  std::optional<uint64_t> FindWrongByte(Span span, Pattern pattern) override {
    SynchronizeDevice();
    return FindWrongByteOnHost(span.device, 0, span.size, pattern);
  }

 private:
  using Recording = std::vector<std::function<void()>>;

  SimFault fault() const { return host_.FaultOf(index_); }
  // Seconds for `bytes` to cross the idle link, from or to the host memory at `address`.
  double LinkSeconds(SimEngine direction, const void* address, double bytes) {
    const MemoryKind kind = memory_.KindAt(address);
    const SimConfig& config = host_.config();
    double rate = host_.LinkRate(index_, direction);
    if (kind == MemoryKind::kPageable) {
      const bool staged = staging_ && bytes >= kSmallestStagedCopy;
      rate *= std::max(config.pageable_share, staged ? kStagedShare : 0);
    }
    const std::optional<uint32_t> node = host_.NodeAt(address);
    if (node ? *node != config.NodeOf(index_) : config.misplaced) rate *= kRemoteNodeShare;
    const uint64_t sort = uint64_t{index_} << 24 | static_cast<uint64_t>(direction) << 16 |
                          static_cast<uint64_t>(kind) << 8 |
                          std::bit_width(static_cast<uint64_t>(bytes));
    return bytes / (rate * host_.Drift(sort)) * host_.Noise();
  }

  SimWork CopyWork(Span to, Span from) {
    const auto bytes = static_cast<double>(from.size);
    const SimConfig& config = host_.config();
    SimWork work{.engine = SimEngine::kReceive, .latency = kCopyLatency * host_.Noise()};
    if (from.kind != MemoryKind::kDevice) {
      work.engine = SimEngine::kSend;
      work.sending = LinkSeconds(work.engine, from.host, bytes) / config.engine_scale;
    } else if (to.kind != MemoryKind::kDevice) {
      work.receiving = LinkSeconds(work.engine, to.host, bytes) / config.engine_scale;
      work.latency += host_.TakeFaultSeconds(to.host) / (staging_ ? host_.threads() : 1);
    } else if (memory_.KindAt(to.device) != MemoryKind::kDevice) {
      // Another GPU's memory. Without peer access the data stops in the host on its way.
      work.receiving = LinkSeconds(work.engine, from.device, bytes) *
                       (peer_access_ ? 1 / config.peer_scale : 1.5);
    } else {
      work.engine = SimEngine::kCompute;
      work.local = 2 * bytes / config.model.memory_rate * host_.Noise();
    }
    host_.UseOf(index_, work.engine).bytes += bytes;
    return work;
  }

  SimWork KernelWork(const Kernel& kernel, const KernelArgs& args) {
    const SimModel& model = host_.config().model;
    const KernelCost cost = kernel.cost(args);
    SimWork work{.engine = SimEngine::kCompute, .latency = kKernelLatency * host_.Noise()};
    double local_bytes = 0;
    const auto touch = [&](const void* address, uint64_t bytes, double times, SimEngine direction) {
      if (address == nullptr) return;
      const MemoryKind kind = memory_.KindAt(address);
      if (kind == MemoryKind::kPageable) {
        status_.Update(absl::InternalError("a kernel touched memory that is not mapped"));
      } else if (kind == MemoryKind::kDevice || kind == MemoryKind::kManaged) {
        local_bytes += static_cast<double>(bytes);
      } else {
        (direction == SimEngine::kSend ? work.sending : work.receiving) +=
            LinkSeconds(direction, address, static_cast<double>(bytes) * times) / kKernelLinkShare;
      }
      if (const uint64_t moved =
              kind == MemoryKind::kManaged ? memory_.Migrate(address, bytes, Side::kDevice) : 0) {
        work.latency += kFaultLatency;
        work.sending +=
            LinkSeconds(SimEngine::kSend, address, static_cast<double>(moved)) / kFaultingShare;
      }
    };
    for (const void* input : args.inputs)
      touch(input, cost.input_bytes, cost.reads, SimEngine::kSend);
    for (const void* output : {args.output, args.second_output})
      touch(output, cost.output_bytes, 1, SimEngine::kReceive);
    const bool wide = args.type == ElementType::kFloat64 || args.type == ElementType::kInt64;
    work.local = std::max(local_bytes / model.memory_rate,
                          cost.operations / (wide ? model.float64_rate : model.float32_rate)) *
                 host_.Noise();
    work.local += static_cast<double>(args.nanoseconds) / 1e9;
    // Its one thread leaves the GPU to other kernels.
    if (kernel.id == KernelId::kSpin) work.engine = SimEngine::kNone;
    return work;
  }

  // `apply` runs when the work ends. If an input changed meanwhile, the output is corrupted.
  void AttachData(SimWork& work, std::vector<Span> inputs, Span output,
                  std::function<void()> apply) {
    auto digest = std::make_shared<size_t>();
    work.on_start = [digest, inputs] { *digest = Digest(inputs); };
    work.on_end = [this, digest, inputs = std::move(inputs), output, apply = std::move(apply)] {
      const bool raced = *digest != Digest(inputs);
      apply();
      MaybeCorrupt(output, raced);
    };
  }

  void MaybeCorrupt(Span output, bool surely) {
    if (output.size == 0 || (!surely && fault() != SimFault::kCorrupt)) return;
    std::byte& last = output.address()[output.size - 1];
    last = static_cast<std::byte>(static_cast<unsigned>(last) + 1);
  }

  SimHandle Submit(Stream stream, SimWork work, SimHandle after = nullptr) {
    if (!replaying_) host_.Spend(work.engine == SimEngine::kNone ? kCallSeconds / 4 : kCallSeconds);
    if (scheduler_.pending() >= kLaunchQueueDepth) TimeOutGate();
    SimStream* target = stream.handle == nullptr ? scheduler_.default_stream()
                                                 : static_cast<SimStream*>(stream.handle);
    return scheduler_.Submit(target, host_.Now(), std::move(work), std::move(after));
  }

  void WaitFor(const std::vector<SimHandle>& operations) {
    InjectFault();
    double end = 0;
    for (const SimHandle& operation : operations) {
      if (!scheduler_.RunUntilEnded(*operation)) {
        TimeOutGate();
        scheduler_.RunUntilEnded(*operation);
      }
      end = std::max(end, operation->ended + kWakeSeconds);
    }
    host_.Spend(std::max(0.0, end - host_.Now()));
  }

  void TimeOutGate() {
    if (gate_ == nullptr) return;
    gate_timed_out_ = true;
    host_.Spend(kGateTimeout);
    OpenGate();
  }

  void InjectFault() {
    if (fault() == SimFault::kCrash) {
      prctl(PR_SET_DUMPABLE, 0);  // Leave no core file.
      signal(SIGSEGV, SIG_DFL);
      raise(SIGSEGV);
    }
    while (fault() == SimFault::kHang) pause();
    if (fault() == SimFault::kSticky) {
      status_.Update(
          Failure(v1::ERROR_REASON_GPU_ERROR,
                  "the simulated GPU met an illegal memory access, which is a sticky CUDA error"));
    }
  }

  SimHost& host_;
  uint32_t index_;
  GpuTraits traits_;
  absl::Status status_;
  SimMemory memory_;
  SimScheduler scheduler_;
  SimHandle gate_;
  bool gate_timed_out_ = false;
  std::set<KernelId> loaded_;
  // While a graph is captured, calls are added here instead of being made.
  Recording* recording_ = nullptr;
  bool replaying_ = false;
  bool staging_ = false;
  bool peer_access_ = false;
  BufferCache cached_;
};

}  // namespace

std::unique_ptr<Gpu> MakeSimGpu(SimHost& host, uint32_t index) {
  return std::make_unique<SimGpu>(host, index);
}

}  // namespace gpuferry
