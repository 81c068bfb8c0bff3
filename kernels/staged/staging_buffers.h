// A staged copy: chunks pass through small pinned buffers, which the CPU fills or empties while the
// copy engine works on others. Only the calling thread uses CUDA, and only through a Dma.
#pragma once

#include "copy_threads.h"
#include "store_chooser.h"

namespace gpuferry {

struct Transfer {
  Rows host;
  // Its rows are as wide as the host's.
  Rows device;
  size_t bytes = 0;
  bool sending = false;
  // As in Piece.
  bool guarded = false;
};

// One stream, and an event for each buffer.
class Dma {
 public:
  enum Progress { kRunning, kDone, kFailed };

  virtual ~Dma() = default;
  // Queues a copy and then the buffer's event. If the device's rows have gaps, it has whole rows.
  virtual bool Queue(size_t buffer, const Transfer& chunk) = 0;
  virtual Progress Check(size_t buffer, bool wait) = 0;
  // Waits for all that was queued.
  virtual void Drain() = 0;
};

// Copies from several threads share the buffers evenly, and hold no lock while they wait.
class StagingBuffers {
 public:
  // Two buffers for each of the threads are enough.
  StagingBuffers(char* pinned, size_t count, size_t buffer_bytes, CopyThreads& threads);

  // Starts at once, and returns when the data has arrived. It fails if the Dma or a guarded piece
  // does, or if stalled copies hold every buffer. Nothing is under way after that either.
  bool Copy(const Transfer& transfer, Dma& dma);

 private:
  class Pipeline;

  struct alignas(64) Buffer {
    std::atomic<bool> taken = false;
    Piece chunk;
    // The chunk's pieces. Those that it does not need stay done.
    std::array<CopyThreads::Task, 16> tasks;
  };

  char* pinned_;
  size_t buffer_bytes_;
  CopyThreads& threads_;
  std::vector<Buffer> buffers_;
  std::atomic<unsigned> copies_ = 0;
  std::atomic<size_t> received_chunks_ = 0;
  StoreChooser stores_;
};

}  // namespace gpuferry
