// What the accelerator did, in memory that the command shares with all of the program's processes.
// It needs no report at the end, so it also counts a process that is killed.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace gpuferry::accelerator {

enum class Outcome {
  // Sped up.
  kSent,
  kReceived,
  kMemcpy,
  // Left to the driver or to libc.
  kSmall,
  kPinned,
  kManaged,
  kNotHostAndGpu,
  kNarrowRows,
  kOneThread,
  kUnusual,
  kOtherContext,
  kCapture,
  kBusyStream,
  kAsynchronous,
  kNoBuffers,
  kFailed,
  kCount,
};

struct Tally {
  struct Row {
    std::atomic<uint64_t> calls;
    std::atomic<uint64_t> bytes;
    std::atomic<uint64_t> nanoseconds;
  };

  // Makes a tally for the processes that inherit this one's environment from now on. It lasts as
  // long as `*fd` is open. Null, with errno, if it cannot.
  static Tally* Share(int* fd);

  Row& Of(Outcome outcome) { return rows[static_cast<size_t>(outcome)]; }
  const Row& Of(Outcome outcome) const { return rows[static_cast<size_t>(outcome)]; }

  // Random, since the path may be another process's by the time that a daemonised child opens it.
  uint64_t key;
  std::atomic<bool> library_loaded;
  std::atomic<bool> driver_seen;
  // Of the process that last started them.
  std::atomic<unsigned> threads;
  std::array<Row, static_cast<size_t>(Outcome::kCount)> rows;
};

// The shared one, or else one that nobody reads.
Tally& ProgramTally();
void Count(Outcome outcome, size_t bytes);

// Adds its lifetime to an outcome's time. What a process's threads do at once is added once.
class Stopwatch {
 public:
  explicit Stopwatch(Outcome outcome) : outcome_(outcome) { Tick(1); }
  ~Stopwatch() { Tick(-1); }

 private:
  void Tick(int change) const;

  Outcome outcome_;
};

}  // namespace gpuferry::accelerator
