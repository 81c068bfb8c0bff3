#include "staging_buffers.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace gpuferry {
namespace {

using Task = CopyThreads::Task;
using Clock = std::chrono::steady_clock;

constexpr size_t kSmallestChunk = 2 * kPieceBytes;
// More would not stay in the cache.
constexpr size_t kMostCachedBuffers = 16;
constexpr std::chrono::milliseconds kLongestWaitForBuffer(20);

}  // namespace

// One copy. Each chunk has a buffer, and goes to the CPU and then the copy engine, or the reverse.
// The copy engine idles between chunks, so they are large, and threads share them in pieces.
class StagingBuffers::Pipeline {
 public:
  Pipeline(StagingBuffers& pool, const Transfer& transfer, Dma& dma)
      : pool_(pool), transfer_(transfer), dma_(dma) {
    if (!transfer.sending) use_ = UseOfReceive(transfer.host, transfer.bytes, pool.threads_.size());
    on_cpu_.reserve(pool.buffers_.size());
    on_dma_.reserve(pool.buffers_.size());
    ++pool_.copies_;
    if (choosing()) pool_.stores_.Begin(Clock::now());
  }

  ~Pipeline() {
    if (choosing()) pool_.stores_.End(Clock::now());
    --pool_.copies_;
  }

  bool Run() {
    while (held() > 0 || (ok_ && next_ < transfer_.bytes)) {
      const bool started = StartChunk();
      if (held() == 0 && idle_.waited() > kLongestWaitForBuffer) return false;
      if (!started) CopySlice();
      CollectFromCpu();
      CollectFromDma(!started && on_cpu_.empty());
      idle_.Pause();
    }
    return ok_;
  }

 private:
  size_t held() const { return on_cpu_.size() + on_dma_.size(); }
  bool choosing() const {
    return transfer_.sending && transfer_.bytes >= StoreChooser::kSmallestSend;
  }

  size_t NextChunkBytes() const {
    // The first are small, since one side has nothing to do until the other has finished one.
    const size_t wanted = use_ == CopyUse::kReceiveFresh ? LeftInPageTable(transfer_.host.At(next_))
                                                         : std::max(next_, kSmallestChunk);
    const size_t bytes = std::min({wanted, pool_.buffer_bytes_, transfer_.bytes - next_});
    const Rows& device = transfer_.device;
    if (device.contiguous()) return bytes;
    const bool whole_rows = next_ % device.width == 0 && bytes >= device.width;
    return whole_rows ? bytes - bytes % device.width : std::min(bytes, device.LeftInRow(next_));
  }

  std::optional<size_t> TakeBuffer() {
    const size_t count = pool_.buffers_.size();
    const size_t most = use_ == CopyUse::kSendFromCache ? kMostCachedBuffers : count;
    if (held() >= std::clamp<size_t>(count / pool_.copies_, 1, most)) return std::nullopt;
    // The copy engine is slow to write lines that a core still has, so receives go round the
    // buffers.
    const size_t first = transfer_.sending ? 0 : pool_.received_chunks_++;
    for (size_t i = first; i < first + count; ++i) {
      std::atomic<bool>& taken = pool_.buffers_[i % count].taken;
      if (!taken && !taken.exchange(true)) return i % count;
    }
    return std::nullopt;
  }

  bool StartChunk() {
    if (choosing()) use_ = pool_.stores_.use();
    const std::optional<size_t> buffer =
        ok_ && next_ < transfer_.bytes ? TakeBuffer() : std::nullopt;
    if (!buffer) return false;
    Piece& chunk = pool_.buffers_[*buffer].chunk;
    chunk = {.pinned = pool_.pinned_ + *buffer * pool_.buffer_bytes_,
             .host = transfer_.host,
             .offset = next_,
             .bytes = NextChunkBytes(),
             .use = use_,
             .guarded = transfer_.guarded};
    next_ += chunk.bytes;
    transfer_.sending ? GiveToCpu(*buffer) : GiveToDma(*buffer);
    return true;
  }

  void GiveToCpu(size_t buffer) {
    auto& [taken, chunk, tasks] = pool_.buffers_[buffer];
    const size_t bytes = use_ == CopyUse::kReceiveFresh
                             ? chunk.bytes
                             : std::max(kPieceBytes, (chunk.bytes - 1) / tasks.size() + 1);
    on_cpu_.push_back(buffer);
    for (size_t i = 0; i * bytes < chunk.bytes; ++i) {
      tasks[i].piece = chunk.Part(i * bytes, bytes);
      pool_.threads_.Offer(tasks[i], CopyThreads::ThreadsFor(transfer_.bytes) * pool_.copies_);
    }
    idle_.Reset();
  }

  void GiveToDma(size_t buffer) {
    const Piece& piece = pool_.buffers_[buffer].chunk;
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

  Task* TakeBackOldest() {
    for (const size_t buffer : on_cpu_) {
      auto& tasks = pool_.buffers_[buffer].tasks;
      const auto untaken = std::ranges::find_if(tasks, CopyThreads::TakeBack);
      if (untaken != tasks.end()) return &*untaken;
    }
    return nullptr;
  }

  // Only a little, since the other chunks wait for this thread to pass them on.
  void CopySlice() {
    if (own_ == nullptr) {
      own_ = TakeBackOldest();
      own_bytes_done_ = 0;
      if (own_ == nullptr) return;
    }
    ok_ = ok_ && own_->piece.Part(own_bytes_done_, kPieceBytes).Copy();
    own_bytes_done_ += kPieceBytes;
    if (own_bytes_done_ >= own_->piece.bytes) std::exchange(own_, nullptr)->state = Task::kDone;
    idle_.Reset();
  }

  void CollectFromCpu() {
    std::erase_if(on_cpu_, [&](size_t buffer) {
      for (Task& task : pool_.buffers_[buffer].tasks) {
        const Task::State state = task.state;
        if (state == Task::kUnfinished) return false;
        if (state == Task::kDone) continue;
        ok_ = false;
        task.state = Task::kDone;
      }
      (transfer_.sending && ok_) ? GiveToDma(buffer) : Release(buffer);
      return true;
    });
  }

  void CollectFromDma(bool wait) {
    for (; !on_dma_.empty(); wait = false) {
      const size_t buffer = on_dma_.front();
      const Dma::Progress progress = dma_.Check(buffer, wait);
      if (progress == Dma::kRunning) return;
      if (progress == Dma::kFailed) return AbandonDma();
      on_dma_.erase(on_dma_.begin());
      if (choosing()) pool_.stores_.Sent(pool_.buffers_[buffer].chunk.bytes, Clock::now());
      transfer_.sending ? Release(buffer) : GiveToCpu(buffer);
    }
  }

  StagingBuffers& pool_;
  const Transfer& transfer_;
  Dma& dma_;
  CopyUse use_ = CopyUse::kSend;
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
  return Pipeline(*this, transfer, dma).Run();
}

}  // namespace gpuferry
