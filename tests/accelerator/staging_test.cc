// The copy engine's side is a queue here, so these run with more threads than the machine has CPUs.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <random>

#include "kernels/staged/staging_buffers.h"

namespace gpuferry {
namespace {

constexpr size_t kBuffers = 12;
constexpr size_t kBufferBytes = size_t{64} << 10;

// It makes each chunk's copy as late as it may, so a buffer that is reused too soon shows.
class LateDma : public Dma {
 public:
  bool Queue(size_t buffer, const Transfer& chunk) override {
    queued_.emplace_back(buffer, chunk);
    return true;
  }

  Progress Check(size_t buffer, bool wait) override {
    if (!wait && ++polls_ % 3 != 0) return kRunning;
    while (std::ranges::count(queued_, buffer, &Chunk::first) > 0) MakeOldest();
    return kDone;
  }

  void Drain() override {
    while (!queued_.empty()) MakeOldest();
  }

 private:
  using Chunk = std::pair<size_t, Transfer>;

  void MakeOldest() {
    const Transfer& chunk = queued_.front().second;
    for (size_t at = 0; at < chunk.bytes; at += chunk.host.width) {
      char* host = chunk.host.At(at);
      char* device = chunk.device.At(at);
      std::memcpy(chunk.sending ? device : host, chunk.sending ? host : device, chunk.host.width);
    }
    queued_.pop_front();
  }

  std::deque<Chunk> queued_;
  unsigned polls_ = 0;
};

bool RoundTrips(StagingBuffers& buffers, unsigned seed) {
  std::mt19937 random(seed);
  LateDma dma;
  for (int trip = 0; trip < 12; ++trip) {
    const size_t width = 1 + random() % (size_t{1} << (8 + random() % 10));
    const size_t height = 1 + random() % ((size_t{2} << 20) / width);
    const size_t host_pitch = width + random() % 2 * 13;
    const size_t device_pitch = width + random() % 2 * 64;
    std::string source(height * host_pitch, '\0');
    for (size_t at = 0; at < width * height; at += 61)
      *Rows{source.data(), width, host_pitch}.At(at) = static_cast<char>(random());
    std::string device(height * device_pitch, '?');
    std::string back(source.size(), '\0');
    for (const bool sending : {true, false}) {
      const Transfer transfer = {{sending ? source.data() : back.data(), width, host_pitch},
                                 {device.data(), width, device_pitch},
                                 width * height,
                                 sending,
                                 random() % 4 == 0};
      // On a busy machine, a copy may give up its wait for the others' buffers.
      while (!buffers.Copy(transfer, dma)) {
      }
    }
    if (back != source) return false;
  }
  return true;
}

TEST(Staging, CallersShareTheBuffersAndTheHelpers) {
  std::vector<char> pinned(kBuffers * kBufferBytes);
  CopyThreads threads(6);
  StagingBuffers buffers(pinned.data(), kBuffers, kBufferBytes, threads);
  std::array<std::future<bool>, 4> callers;
  for (unsigned seed = 0; seed < callers.size(); ++seed)
    callers[seed] = std::async(std::launch::async, RoundTrips, std::ref(buffers), seed);
  for (std::future<bool>& caller : callers) EXPECT_TRUE(caller.get());
}

}  // namespace
}  // namespace gpuferry
