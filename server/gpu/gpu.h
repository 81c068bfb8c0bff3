// What experiments may ask of a GPU. CUDA is one implementation and the simulator the other.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "server/gpu/buffer_cache.h"
#include "server/gpu/kernel.h"
#include "server/gpu/memory.h"

namespace gpuferry {

struct GpuTraits {
  uint32_t copy_engines = 0;
  // Streams beyond this number share queues, and can hold each other up.
  uint32_t hardware_queues = 8;
  // Whether managed memory moves by page fault and by prefetch (Pascal and later).
  bool migrates_on_demand = false;
  // Whether CUDA_LAUNCH_BLOCKING makes every launch wait for its kernel.
  bool launches_block = false;
  // The pinned memory that staged copies take, once for each process.
  uint64_t staging_bytes = 0;
  // Whether the build and the driver have cudaMemcpyBatchAsync.
  bool has_batch_call = false;
};

enum class Side { kHost, kDevice };
enum class EventUse { kOrdering, kTiming };

struct Stream {
  void* handle = nullptr;
};
// CUDA's legacy default stream: its work waits for every other stream's, and theirs for its.
inline constexpr Stream kDefaultStream;

struct Event {
  void* handle = nullptr;
  EventUse use = EventUse::kOrdering;
};

struct Graph {
  void* handle = nullptr;
};

struct Route {
  Span to;
  Span from;
};

// Copies, with the arrays that CUDA's batch call takes, so that building them is not timed.
struct CopyList {
  void Add(Route route) {
    routes.push_back(route);
    to.push_back(route.to.address());
    from.push_back(route.from.address());
    sizes.push_back(route.from.size);
  }

  std::vector<Route> routes;
  std::vector<void*> to;
  std::vector<void*> from;
  std::vector<size_t> sizes;
};

using Traffic = Owned<std::monostate>;

// As in CUDA, most calls only queue work, and their errors come later. The first error is kept in
// status(), which must be read before any result is believed. For use from one thread.
class Gpu {
 public:
  virtual ~Gpu() = default;

  virtual const GpuTraits& traits() const = 0;
  virtual absl::Status status() const = 0;

  // These report their own errors, and leave the GPU usable. Register fails with UNIMPLEMENTED
  // where the driver does not accept that memory.
  virtual absl::StatusOr<Buffer> Allocate(MemoryKind kind, uint64_t bytes) = 0;
  virtual absl::StatusOr<Buffer> Register(Span pageable, Access access) = 0;

  // As Allocate, but it may return a buffer that an earlier run released, so do not time it.
  absl::StatusOr<Buffer> AllocateCached(MemoryKind kind, uint64_t bytes) {
    return buffer_cache().Take(kind, bytes, [&] { return Allocate(kind, bytes); });
  }
  virtual BufferCache& buffer_cache() = 0;

  // Lets copies go straight between this GPU and `peer`, or stops that. False if they cannot.
  virtual bool SetPeerAccess(Gpu& peer, bool enabled) = 0;

  virtual Owned<Stream> CreateStream() = 0;
  virtual Owned<Event> CreateEvent(EventUse use) = 0;

  // Both copy `from.size` bytes. From pageable memory, even the blocking one can return before the
  // data has arrived.
  virtual void Copy(Span to, Span from, Stream stream) = 0;
  virtual void CopyBlocking(Span to, Span from) = 0;
  // Between pageable and device memory, through the staged engine. It follows the stream's work,
  // and returns when the data has arrived.
  virtual void CopyStagedAfter(Span to, Span from, Stream stream) = 0;
  void CopyStaged(Span to, Span from) { CopyStagedAfter(to, from, kDefaultStream); }
  // From pageable to pinned memory, on the staged engine's threads, as the accelerator's memcpy is.
  virtual void StageOnHost(Span to, Span from) = 0;
  // Copies `rows` rows of `row_bytes`. On each side, a row starts every `size / rows` bytes.
  virtual void Copy2D(Span to, Span from, uint64_t rows, uint64_t row_bytes, Stream stream) = 0;
  // All in one call, in any order. It needs `has_batch_call`, and a stream other than the default.
  virtual void CopyBatch(CopyList& copies, Stream stream) = 0;
  // `args` holds device addresses.
  virtual void Launch(const Kernel& kernel, const KernelArgs& args, Stream stream) = 0;
  virtual void Prefetch(Span managed, Side side, Stream stream) = 0;
  // Reads every page with the CPU, whose page faults migrate it to the host.
  virtual void TouchOnHost(Span managed) = 0;

  virtual void Record(Event event, Stream stream) = 0;
  // Makes the stream's later work wait for the event's latest record.
  virtual void StreamWaitEvent(Stream stream, Event event) = 0;
  // These block the calling thread.
  virtual void Synchronize(Stream stream) = 0;
  virtual void Synchronize(Event event) = 0;
  virtual void SynchronizeDevice() = 0;
  virtual double ElapsedSeconds(Event start, Event end) = 0;

  // The gate is a kernel that spins on a flag, and so blocks a stream while work is queued behind
  // it. If it is not opened in time it exits, which GateTimedOut reports once the stream is
  // synchronised.
  virtual void CloseGate(Stream stream) = 0;
  virtual void OpenGate() = 0;
  virtual bool GateTimedOut() = 0;

  // Stream capture: records what `issue` queues instead of running it. Another stream joins by
  // waiting on an event of `origin`, which must in turn wait on that stream before the end.
  virtual Owned<Graph> Capture(Stream origin, absl::FunctionRef<void()> issue) = 0;
  virtual void Replay(Graph graph, Stream stream) = 0;

  // Copies in a loop until the result is released. Meanwhile, synchronise only streams and events:
  // the device never becomes idle.
  virtual Traffic StartTraffic(Span to, Span from) = 0;

  // These run on the GPU and wait for it. The span has a device address, aligned to 8 bytes.
  virtual void Fill(Span span, Pattern pattern) = 0;
  virtual std::optional<uint64_t> FindWrongByte(Span span, Pattern pattern) = 0;
};

}  // namespace gpuferry
