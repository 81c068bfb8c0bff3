#include "staging_pool.h"

#include <algorithm>
#include <optional>

#include "staging_buffers.h"

namespace gpuferry {
namespace {

constexpr size_t kSmallestBuffer = size_t{128} << 10;

unsigned AvailableCpus() {
  cpu_set_t set;
  return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

class Pool final : public StagingPool, private Dma {
 public:
  explicit Pool(const StagedCopier::Options& options) : options_(options) {
    options_.threads = std::clamp(options.threads, 1U, AvailableCpus());
    options_.chunk_bytes = std::max(options.chunk_bytes, kSmallestBuffer);
  }

  ~Pool() override {
    for (cudaEvent_t event : events_) cudaEventDestroy(event);
    if (stream_ != nullptr) cudaStreamDestroy(stream_);
    cudaFreeHost(pinned_);
  }

  cudaError_t Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) override {
    error_ = cudaSuccess;
    if (!buffers_ && !Prepare()) return error_;
    const bool sending = kind == cudaMemcpyHostToDevice;
    const Rows source = {static_cast<char*>(const_cast<void*>(from))};
    const Rows destination = {static_cast<char*>(to)};
    buffers_->Copy({sending ? source : destination, sending ? destination : source, bytes, sending},
                   *this);
    return error_;
  }

 private:
  bool Ok(cudaError_t error) {
    if (error != cudaSuccess) error_ = error;
    return error == cudaSuccess;
  }

  // After a failure, the next call makes whatever is still missing.
  bool Prepare() {
    if (void* pinned = nullptr; pinned_ == nullptr) {
      if (!Ok(cudaHostAlloc(&pinned, options_.PinnedBytes(), cudaHostAllocDefault))) return false;
      pinned_ = static_cast<char*>(pinned);
    }
    if (cudaStream_t stream = nullptr; stream_ == nullptr) {
      if (!Ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))) return false;
      stream_ = stream;
    }
    for (cudaEvent_t event = nullptr; events_.size() < size_t{2} * options_.threads;) {
      if (!Ok(cudaEventCreateWithFlags(&event, cudaEventDisableTiming))) return false;
      events_.push_back(event);
    }
    threads_.emplace(options_.threads);
    buffers_.emplace(pinned_, events_.size(), options_.chunk_bytes, *threads_);
    return true;
  }

  bool Queue(size_t buffer, const Transfer& chunk) override {
    const auto [to, from] = chunk.sending ? std::pair(chunk.device.data, chunk.host.data)
                                          : std::pair(chunk.host.data, chunk.device.data);
    const cudaMemcpyKind kind = chunk.sending ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    return Ok(cudaMemcpyAsync(to, from, chunk.bytes, kind, stream_)) &&
           Ok(cudaEventRecord(events_[buffer], stream_));
  }

  Progress Check(size_t buffer, bool wait) override {
    const cudaError_t state = (wait ? cudaEventSynchronize : cudaEventQuery)(events_[buffer]);
    if (state == cudaErrorNotReady) return kRunning;
    return Ok(state) ? kDone : kFailed;
  }

  void Drain() override { Ok(cudaStreamSynchronize(stream_)); }

  StagedCopier::Options options_;
  char* pinned_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::vector<cudaEvent_t> events_;
  std::optional<CopyThreads> threads_;
  std::optional<StagingBuffers> buffers_;
  cudaError_t error_ = cudaSuccess;
};

}  // namespace

std::unique_ptr<StagingPool> StagingPool::Make(const StagedCopier::Options& options) {
  return std::make_unique<Pool>(options);
}

}  // namespace gpuferry
