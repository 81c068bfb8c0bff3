// Threads that help any number of callers with the CPU's part of their copies. They never call
// CUDA.
#pragma once

#include <sched.h>
#include <semaphore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>
#include <vector>

#include "piece.h"

namespace gpuferry {

// A caller offers its pieces, and copies those that no helper has taken. So it never depends on a
// helper waking. Offer and TakeBack take no lock and allocate nothing.
class CopyThreads {
 public:
  // It has to stay in place for as long as it is unfinished.
  struct Task {
    enum State { kUnfinished, kDone, kFailed };
    Piece piece;
    std::atomic<State> state = kDone;
    // Where helpers find it. Null if there was no room.
    std::atomic<Task*>* offer = nullptr;
  };

  // `threads` counts the caller. There are fewer if the process may have no more.
  explicit CopyThreads(unsigned threads);
  ~CopyThreads();

  unsigned size() const { return static_cast<unsigned>(helpers_.size()) + 1; }
  void MoveTo(const cpu_set_t& cpus);

  // How many are worth having awake for a copy, the caller included. There may be fewer.
  static size_t ThreadsFor(size_t bytes) { return std::max<size_t>(bytes / (2 * kPieceBytes), 1); }
  // It wakes a helper if fewer than `threads` are awake.
  void Offer(Task& task, size_t threads);
  // Whether no thread has taken it, for now.
  static bool IsWaiting(const Task& task);
  // Whether the task is now the caller's to copy and to finish.
  static bool TakeBack(Task& task);

  // Offers all of it in pieces, and returns when it is done. False if a piece failed.
  bool Copy(const Piece& whole);

 private:
  void Serve();
  void HelpUntilIdle();

  // A ring, which helpers serve in order. A task that was taken back leaves a null.
  std::array<std::atomic<Task*>, 2048> offers_{};
  alignas(64) std::atomic<size_t> offers_made_ = 0;
  alignas(64) std::atomic<size_t> offers_seen_ = 0;
  alignas(64) std::atomic<unsigned> awake_ = 0;
  std::atomic<bool> stopping_ = false;
  sem_t wake_{};
  std::vector<std::thread> helpers_;
};

// Holds back the calling thread's signals, but for those of a bad address.
class BlockedSignals {
 public:
  BlockedSignals();
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

// For a loop that polls: it spins at first, since a wake-up costs as much as a small copy.
class Backoff {
 public:
  void Reset() { since_ = std::chrono::steady_clock::now(); }
  std::chrono::steady_clock::duration waited() const {
    return std::chrono::steady_clock::now() - since_;
  }
  bool spinning() const { return waited() < std::chrono::microseconds(200); }
  void Pause() const;

 private:
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
};

}  // namespace gpuferry
