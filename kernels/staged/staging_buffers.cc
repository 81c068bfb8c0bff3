#include "staging_buffers.h"

#include <algorithm>
#include <utility>

namespace gpuferry {
namespace {

using Task = CopyThreads::Task;

// The copy engine idles between chunks, so smaller ones make a copy slower.
constexpr size_t kSmallestChunk = size_t{256} << 10;
// Waking a sleeping thread takes as long as copying a good part of this.
constexpr size_t kBytesPerThread = size_t{1} << 20;
constexpr size_t kFewestThreads = 4;
// The buffers of more would not stay in the cache.
constexpr size_t kMostCachedThreads = 8;
// The caller copies this much between its looks at the other chunks.
constexpr size_t kSlice = size_t{256} << 10;
constexpr std::chrono::milliseconds kLongestWaitForBuffer(20);

// Whole pages near `wanted`. `most` wins over kSmallestChunk, since a buffer may be smaller.
size_t ChunkBytes(size_t wanted, size_t most) {
  return std::min(std::max(wanted / 4096 * 4096, kSmallestChunk), most);
}

}  // namespace

CopyUse StoreChooser::Next() {
  constexpr unsigned kRetryEvery = 16;
  // The very first also pays for new threads, so each way gets two trials.
  constexpr unsigned kFirstTrials = 4;
  const std::lock_guard lock(mutex_);
  const unsigned copy = copies_++;
  const bool cached =
      copy < kFirstTrials ? copy % 2 == 1 : (cached_ > streamed_) != (copy % kRetryEvery == 0);
  return cached ? CopyUse::kSendFromCache : CopyUse::kSend;
}

// One slow copy should not overturn the choice, so the last rate fades.
void StoreChooser::Record(CopyUse use, double rate) {
  const std::lock_guard lock(mutex_);
  double& best = use == CopyUse::kSend ? streamed_ : cached_;
  best = std::max(rate, 0.95 * best);
}

// One copy. Each chunk has a buffer, and goes to the CPU and then the copy engine, or the reverse.
class StagingBuffers::Pipeline {
 public:
  Pipeline(StagingBuffers& pool, const Transfer& transfer, CopyUse use, Dma& dma)
      : pool_(pool), transfer_(transfer), use_(use), dma_(dma) {
    threads_ = std::min<size_t>(pool.threads_.size(),
                                std::max(kFewestThreads, transfer.bytes / kBytesPerThread));
    if (use == CopyUse::kSendFromCache) threads_ = std::min(threads_, kMostCachedThreads);
    // Several chunks for each thread, so that the copy engine starts early and the last ends soon.
    chunk_bytes_ = ChunkBytes(transfer.bytes / (4 * threads_), pool.buffer_bytes_);
    on_cpu_.reserve(pool.buffers_.size());
    on_dma_.reserve(pool.buffers_.size());
    ++pool_.copies_;
  }

  ~Pipeline() { --pool_.copies_; }

  bool Run() {
    while (held() > 0 || (ok_ && next_ < transfer_.bytes)) {
      StartChunks();
      if (held() == 0 && idle_.waited() > kLongestWaitForBuffer) return false;
      CopySlice();
      CollectFromCpu();
      CollectFromDma();
      idle_.Pause();
    }
    return ok_;
  }

 private:
  size_t held() const { return on_cpu_.size() + on_dma_.size(); }
  Task& TaskOf(size_t buffer) { return pool_.buffers_[buffer].task; }

  size_t NextChunkBytes() const {
    // The first are small, since the copy engine has nothing to do until one is ready.
    const size_t bytes = std::min(ChunkBytes(next_ / 8, chunk_bytes_), transfer_.bytes - next_);
    const Rows& device = transfer_.device;
    if (device.contiguous()) return bytes;
    const bool whole_rows = next_ % device.width == 0 && bytes >= device.width;
    return whole_rows ? bytes - bytes % device.width : std::min(bytes, device.LeftInRow(next_));
  }

  void StartChunks() {
    const size_t count = pool_.buffers_.size();
    const size_t share = std::clamp<size_t>(count / pool_.copies_, 1, 2 * threads_);
    for (size_t i = 0; i < count && ok_ && held() < share && next_ < transfer_.bytes; ++i) {
      std::atomic<bool>& taken = pool_.buffers_[i].taken;
      if (taken || taken.exchange(true)) continue;
      TaskOf(i).piece = {.pinned = pool_.pinned_ + i * pool_.buffer_bytes_,
                         .host = transfer_.host,
                         .offset = next_,
                         .bytes = NextChunkBytes(),
                         .use = use_,
                         .guarded = transfer_.guarded};
      next_ += TaskOf(i).piece.bytes;
      transfer_.sending ? GiveToCpu(i) : GiveToDma(i);
    }
  }

  void GiveToCpu(size_t buffer) {
    on_cpu_.push_back(buffer);
    pool_.threads_.Offer(TaskOf(buffer), threads_ * pool_.copies_);
    idle_.Reset();
  }

  void GiveToDma(size_t buffer) {
    const Piece& piece = TaskOf(buffer).piece;
    const Rows& device = transfer_.device;
    const size_t width = device.contiguous() ? piece.bytes : std::min(piece.bytes, device.width);
    const Transfer chunk = {
        .host = {piece.pinned, width, width},
        .device = {device.At(piece.offset), width, width < piece.bytes ? device.pitch : width},
        .bytes = piece.bytes,
        .sending = transfer_.sending};
    on_dma_.push_back(buffer);
    if (!dma_.Queue(buffer, chunk)) AbandonDma();
    idle_.Reset();
  }

  void Release(size_t buffer) {
    pool_.buffers_[buffer].taken = false;
    idle_.Reset();
  }

  // The events cannot be trusted now, and the copy engine may still be using the buffers.
  void AbandonDma() {
    ok_ = false;
    dma_.Drain();
    for (const size_t buffer : on_dma_) Release(buffer);
    on_dma_.clear();
  }

  void CopySlice() {
    if (own_ == nullptr) {
      const auto untaken = std::ranges::find_if(
          on_cpu_, [&](size_t buffer) { return CopyThreads::TakeBack(TaskOf(buffer)); });
      if (untaken == on_cpu_.end()) return;
      own_ = &TaskOf(*untaken);
      own_bytes_done_ = 0;
    }
    ok_ = ok_ && own_->piece.Part(own_bytes_done_, kSlice).Copy();
    own_bytes_done_ += kSlice;
    if (own_bytes_done_ >= own_->piece.bytes) std::exchange(own_, nullptr)->state = Task::kDone;
    idle_.Reset();
  }

  void CollectFromCpu() {
    std::erase_if(on_cpu_, [&](size_t buffer) {
      const Task::State state = TaskOf(buffer).state;
      if (state == Task::kUnfinished) return false;
      if (state == Task::kFailed) ok_ = false;
      (transfer_.sending && ok_) ? GiveToDma(buffer) : Release(buffer);
      return true;
    });
  }

  void CollectFromDma() {
    for (bool wait = on_cpu_.empty(); !on_dma_.empty(); wait = false) {
      const size_t buffer = on_dma_.front();
      const Dma::Progress progress = dma_.Check(buffer, wait);
      if (progress == Dma::kRunning) return;
      if (progress == Dma::kFailed) return AbandonDma();
      on_dma_.erase(on_dma_.begin());
      transfer_.sending ? Release(buffer) : GiveToCpu(buffer);
    }
  }

  StagingBuffers& pool_;
  const Transfer& transfer_;
  const CopyUse use_;
  Dma& dma_;
  size_t threads_;
  size_t chunk_bytes_;
  // The offset of the next chunk.
  size_t next_ = 0;
  // The buffers at each stage, oldest first.
  std::vector<size_t> on_cpu_;
  std::vector<size_t> on_dma_;
  // The one that this thread is copying.
  Task* own_ = nullptr;
  size_t own_bytes_done_ = 0;
  Backoff idle_;
  bool ok_ = true;
};

StagingBuffers::StagingBuffers(char* pinned, size_t count, size_t buffer_bytes,
                               CopyThreads& threads)
    : pinned_(pinned), buffer_bytes_(buffer_bytes), threads_(threads), buffers_(count) {}

bool StagingBuffers::Copy(const Transfer& transfer, Dma& dma) {
  const bool trial = transfer.sending && transfer.bytes >= StoreChooser::kSmallestTrial;
  const CopyUse usual = transfer.sending ? CopyUse::kSend : CopyUse::kReceive;
  const CopyUse use = trial ? stores_.Next() : usual;
  const auto start = std::chrono::steady_clock::now();
  if (!Pipeline(*this, transfer, use, dma).Run()) return false;
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  if (trial) stores_.Record(use, static_cast<double>(transfer.bytes) / took.count());
  return true;
}

}  // namespace gpuferry
