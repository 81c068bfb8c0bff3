#include "staging_pool.h"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <system_error>
#include <thread>

#include "stream_copy.h"

namespace gpuferry {
namespace {

constexpr size_t kSmallestBuffer = size_t{128} << 10;
// Threads take turns at CUDA's calls, so smaller chunks make a copy slower.
constexpr size_t kSmallestChunk = size_t{256} << 10;
// Waking a sleeping thread takes as long as copying a good part of this.
constexpr size_t kBytesPerThread = size_t{1} << 20;
constexpr size_t kFewestThreads = 4;
// The buffers of more would not stay in the cache.
constexpr size_t kMostCachedThreads = 8;

// Whole pages near `wanted`. `most` wins over kSmallestChunk, since a buffer may be smaller.
size_t ChunkBytes(size_t wanted, size_t most) {
  return std::min(std::max(wanted / 4096 * 4096, kSmallestChunk), most);
}

unsigned AvailableCpus() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

// Spins before it sleeps: copies often follow each other, and a wake-up costs as much as a small
// one.
void AwaitChange(const std::atomic<unsigned>& value, unsigned old) {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
  while (value.load() == old && std::chrono::steady_clock::now() < give_up) {
  }
  value.wait(old);
}

// If the memory was never touched, one call maps its pages sooner than a fault for each would. A
// kernel before Linux 5.14 refuses, and the copy then faults them in.
void Prefault(char* data, size_t bytes) {
  // MADV_POPULATE_WRITE, which older headers lack.
  constexpr int kPopulateWrite = 23;
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto page_of = [](char* address) {
    return address - reinterpret_cast<uintptr_t>(address) % page;
  };
  unsigned char resident = 0;
  if (mincore(page_of(data + bytes / 2), 1, &resident) == 0 && (resident & 1) == 0)
    madvise(page_of(data), data + bytes - page_of(data), kPopulateWrite);
}

// Whether sending from the cache is faster depends on its size, on the other tenants and on the
// number of threads, so large copies try both ways and keep to the faster.
class StoreChooser {
 public:
  static constexpr size_t kSmallestTrial = size_t{64} << 20;

  CopyUse Next() {
    constexpr unsigned kRetryEvery = 16;
    // The very first also pays for new threads, so each way gets two trials.
    constexpr unsigned kFirstTrials = 4;
    const unsigned copy = copies_++;
    const bool cached =
        copy < kFirstTrials ? copy % 2 == 1 : (cached_ > streamed_) != (copy % kRetryEvery == 0);
    return cached ? CopyUse::kSendFromCache : CopyUse::kSend;
  }

  // One slow copy should not overturn the choice, so the last rate fades.
  void Record(CopyUse use, double rate) {
    double& best = use == CopyUse::kSend ? streamed_ : cached_;
    best = std::max(rate, 0.95 * best);
  }

 private:
  unsigned copies_ = 0;
  double streamed_ = 0;
  double cached_ = 0;
};

class Pool final : public StagingPool {
 public:
  explicit Pool(const StagedCopier::Options& options) : options_(options) {
    options_.threads = std::clamp(options.threads, 1U, AvailableCpus());
    options_.chunk_bytes = std::max(options.chunk_bytes, kSmallestBuffer);
    cudaGetDevice(&device_);
  }

  ~Pool() override {
    stopping_ = true;
    for (Lane& lane : lanes_) {
      Wake(lane);
      if (lane.thread.joinable()) lane.thread.join();
      Release(lane);
    }
    cudaFreeHost(pinned_);
  }

  cudaError_t Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) override {
    error_ = cudaSuccess;
    if (!Prepare()) return error_;

    const bool sending = kind == cudaMemcpyHostToDevice;
    const bool trial = sending && bytes >= StoreChooser::kSmallestTrial;
    const CopyUse usual = sending ? CopyUse::kSend : CopyUse::kReceive;
    const CopyUse use = trial ? stores_.Next() : usual;
    const size_t threads =
        std::min({lanes_.size(), std::max(kFewestThreads, bytes / kBytesPerThread),
                  use == CopyUse::kSendFromCache ? kMostCachedThreads : lanes_.size()});
    // Several chunks for each thread, so that the copy engine starts early and the last ends soon.
    const size_t chunk = ChunkBytes(bytes / (4 * threads), options_.chunk_bytes);
    task_ = {static_cast<char*>(to), static_cast<const char*>(from), bytes, chunk, kind, use};
    const auto start = std::chrono::steady_clock::now();
    next_ = 0;
    const auto used = static_cast<unsigned>(std::min(threads, (bytes + chunk - 1) / chunk));
    unfinished_ = used - 1;
    for (unsigned i = 1; i < used; ++i) {
      lanes_[i].wanted = true;
      Wake(lanes_[i]);
    }
    Work(lanes_[0]);
    // No chunk is left for a thread that has yet to wake.
    for (unsigned i = 1; i < used; ++i) unfinished_ -= lanes_[i].wanted.exchange(false) ? 1 : 0;
    for (unsigned left = unfinished_; left != 0; left = unfinished_) AwaitChange(unfinished_, left);
    if (sending) Ok(cudaStreamSynchronize(lanes_[0].stream));
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    if (trial) stores_.Record(task_.use, static_cast<double>(bytes) / took.count());
    return error_;
  }

 private:
  // One thread's stream and pair of buffers: it fills or empties one while the other is in flight.
  struct alignas(64) Lane {
    cudaStream_t stream = nullptr;
    std::array<char*, 2> buffers{};
    std::array<cudaEvent_t, 2> events{};
    std::atomic<unsigned> tasks = 0;
    std::atomic<bool> wanted = false;
    std::thread thread;
  };

  struct Task {
    char* to;
    const char* from;
    size_t bytes;
    size_t chunk;
    cudaMemcpyKind kind;
    CopyUse use;
  };

  struct Chunk {
    size_t offset;
    size_t bytes;
  };

  bool Ok(cudaError_t error) {
    if (error != cudaSuccess) error_ = error;
    return error == cudaSuccess;
  }

  // After a failure, the next call makes whatever is still missing.
  bool Prepare() {
    if (void* pinned = nullptr; pinned_ == nullptr) {
      if (!Ok(cudaHostAlloc(&pinned, options_.PinnedBytes(), cudaHostAllocDefault))) return false;
      pinned_ = pinned;
    }
    while (lanes_.size() < options_.threads) {
      char* buffers = static_cast<char*>(pinned_) + 2 * options_.chunk_bytes * lanes_.size();
      Lane& lane = lanes_.emplace_back();
      lane.buffers = {buffers, buffers + options_.chunk_bytes};
      if (!Ok(cudaStreamCreateWithFlags(&lane.stream, cudaStreamNonBlocking)) ||
          !Ok(cudaEventCreateWithFlags(&lane.events.front(), cudaEventDisableTiming)) ||
          !Ok(cudaEventCreateWithFlags(&lane.events.back(), cudaEventDisableTiming))) {
        Release(lane);
        lanes_.pop_back();
        return false;
      }
      try {
        if (lanes_.size() > 1) lane.thread = std::thread(&Pool::Serve, this, std::ref(lane));
      } catch (const std::system_error&) {
        // The process may have no more threads, and fewer will do.
        Release(lane);
        lanes_.pop_back();
        options_.threads = static_cast<unsigned>(lanes_.size());
      }
    }
    return true;
  }

  static void Release(const Lane& lane) {
    for (cudaEvent_t event : lane.events) {
      if (event != nullptr) cudaEventDestroy(event);
    }
    if (lane.stream != nullptr) cudaStreamDestroy(lane.stream);
  }

  static void Wake(Lane& lane) {
    ++lane.tasks;
    lane.tasks.notify_one();
  }

  void Serve(Lane& lane) {
    for (unsigned done = 0;; ++done) {
      AwaitChange(lane.tasks, done);
      if (stopping_) return;
      if (!lane.wanted.exchange(false)) continue;
      if (Ok(cudaSetDevice(device_))) Work(lane);
      if (--unfinished_ == 0) unfinished_.notify_one();
    }
  }

  // Empty when none is left.
  Chunk Take() {
    // The first are small, since the copy engine has nothing to do until one is ready.
    const size_t bytes = ChunkBytes(next_ / 8, task_.chunk);
    const size_t offset = std::min(next_.fetch_add(bytes), task_.bytes);
    return {offset, error_ == cudaSuccess ? std::min(bytes, task_.bytes - offset) : 0};
  }

  void Queue(Lane& lane, size_t side, void* to, const void* from, size_t bytes) {
    // Sends share a stream, so that the oldest chunk goes first, while it may still be cached.
    cudaStream_t stream = (task_.kind == cudaMemcpyHostToDevice ? lanes_[0] : lane).stream;
    Ok(cudaMemcpyAsync(to, from, bytes, task_.kind, stream));
    Ok(cudaEventRecord(lane.events[side], stream));
  }

  void Work(Lane& lane) { task_.kind == cudaMemcpyHostToDevice ? Send(lane) : Receive(lane); }

  void Send(Lane& lane) {
    size_t sent = 0;
    for (Chunk chunk = Take(); chunk.bytes > 0; chunk = Take(), ++sent) {
      const size_t side = sent % 2;
      if (sent >= 2) Ok(cudaEventSynchronize(lane.events[side]));
      StreamCopy(lane.buffers[side], task_.from + chunk.offset, chunk.bytes, task_.use);
      Queue(lane, side, task_.to + chunk.offset, lane.buffers[side], chunk.bytes);
    }
  }

  void Receive(Lane& lane) {
    Chunk arriving{};
    for (size_t side = 0;; side ^= 1) {
      const Chunk next = Take();
      if (next.bytes > 0)
        Queue(lane, side, lane.buffers[side], task_.from + next.offset, next.bytes);
      if (arriving.bytes > 0) {
        Prefault(task_.to + arriving.offset, arriving.bytes);
        if (Ok(cudaEventSynchronize(lane.events[side ^ 1])))
          StreamCopy(task_.to + arriving.offset, lane.buffers[side ^ 1], arriving.bytes, task_.use);
      }
      if (next.bytes == 0) return;
      arriving = next;
    }
  }

  StagedCopier::Options options_;
  int device_ = 0;
  void* pinned_ = nullptr;
  std::deque<Lane> lanes_;
  Task task_{};
  StoreChooser stores_;
  std::atomic<size_t> next_ = 0;
  std::atomic<unsigned> unfinished_ = 0;
  std::atomic<cudaError_t> error_ = cudaSuccess;
  std::atomic<bool> stopping_ = false;
};

}  // namespace

std::unique_ptr<StagingPool> StagingPool::Make(const StagedCopier::Options& options) {
  return std::make_unique<Pool>(options);
}

}  // namespace gpuferry
