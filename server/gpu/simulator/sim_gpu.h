#pragma once

#include <set>

#include "server/gpu/gpu.h"
#include "server/gpu/simulator/sim_host.h"
#include "server/gpu/simulator/sim_memory.h"
#include "server/gpu/simulator/sim_scheduler.h"

namespace gpuferry {

// Turns each Gpu call into timed work for the SimScheduler. In a verified pass the work also moves
// real data, in virtual-time order, so that missing synchronisation gives a wrong result.
class SimGpu final : public Gpu {
 public:
  SimGpu(SimHost& host, uint32_t index);

  const GpuTraits& traits() const override { return traits_; }
  absl::Status status() const override { return status_; }
  absl::StatusOr<Buffer> Allocate(MemoryKind kind, uint64_t bytes) override;
  BufferCache& buffer_cache() override { return cached_; }
  absl::StatusOr<Buffer> Register(Span pageable, Access access) override;
  bool SetPeerAccess(Gpu& peer, bool enabled) override;
  Owned<Stream> CreateStream() override;
  Owned<Event> CreateEvent(EventUse use) override;
  void Copy(Span to, Span from, Stream stream) override;
  void CopyBlocking(Span to, Span from) override;
  void CopyStaged(Span to, Span from) override;
  void Copy2D(Span to, Span from, uint64_t rows, uint64_t row_bytes, Stream stream) override;
  void CopyBatch(std::span<const Route> routes, Stream stream) override;
  void Launch(const Kernel& kernel, const KernelArgs& args, Stream stream) override;
  void Prefetch(Span managed, Side side, Stream stream) override;
  void TouchOnHost(Span managed) override;
  void Record(Event event, Stream stream) override;
  void StreamWaitEvent(Stream stream, Event event) override;
  void Synchronize(Stream stream) override;
  void Synchronize(Event event) override;
  void SynchronizeDevice() override;
  double ElapsedSeconds(Event start, Event end) override;
  void CloseGate(Stream stream) override;
  void OpenGate() override;
  bool GateTimedOut() override { return gate_timed_out_; }
  Owned<Graph> Capture(Stream origin, absl::FunctionRef<void()> issue) override;
  void Replay(Graph graph, Stream stream) override;
  Traffic StartTraffic(Span to, Span from) override;
  void Fill(Span span, Pattern pattern) override;
  std::optional<uint64_t> FindWrongByte(Span span, Pattern pattern) override;

 private:
  using Recording = std::vector<std::function<void()>>;

  SimFault fault() const { return host_.FaultOf(index_); }
  // Seconds for `bytes` to cross the idle link, from or to the host memory at `address`.
  double LinkSeconds(SimEngine direction, const void* address, double bytes);
  SimWork CopyWork(Span to, Span from);
  SimWork KernelWork(const Kernel& kernel, const KernelArgs& args);
  // `apply` runs when the work ends. If an input changed meanwhile, the output is corrupted.
  void AttachData(SimWork& work, std::vector<Span> inputs, Span output,
                  std::function<void()> apply);
  void MaybeCorrupt(Span output, bool raced);

  SimHandle Submit(Stream stream, SimWork work, SimHandle after = nullptr);
  void WaitFor(const std::vector<SimHandle>& operations);
  void TimeOutGate();
  void InjectFault();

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

}  // namespace gpuferry
