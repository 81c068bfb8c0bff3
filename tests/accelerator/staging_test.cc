// The copy engine's side is a queue here, so these run with more threads than the machine has CPUs.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>
#include <random>

#include "kernels/staged/staging_buffers.h"
#include "tests/accelerator/rig.h"

namespace gpuferry {
namespace {

using accelerator::kBytes;
using accelerator::kMiB;

constexpr size_t kBuffers = 12;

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

// By the size of a buffer: less than a piece, several, and more than it has tasks for.
class Staging : public testing::TestWithParam<size_t> {
 protected:
  std::vector<char> pinned = std::vector<char>(kBuffers * GetParam());
  CopyThreads threads{6};
  StagingBuffers buffers{pinned.data(), kBuffers, GetParam(), threads};
};

INSTANTIATE_TEST_SUITE_P(, Staging, testing::Values(kMiB / 16, kMiB / 2, 3 * kMiB + 5));

TEST_P(Staging, CallersShareTheBuffersAndTheHelpers) {
  std::array<std::future<bool>, 4> callers;
  for (unsigned seed = 0; seed < callers.size(); ++seed)
    callers[seed] = std::async(std::launch::async, RoundTrips, std::ref(buffers), seed);
  for (std::future<bool>& caller : callers) EXPECT_TRUE(caller.get());
}

TEST_P(Staging, UntouchedPagesGetTheDataAndNothingAroundIt) {
  constexpr size_t kMargin = 4101;
  std::string source = accelerator::Pattern(kBytes, 1);
  std::string device(kBytes, '?');
  const size_t room = kBytes + 2 * kMargin;
  auto* pages = static_cast<char*>(
      mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const Rows fresh = {pages + kMargin};
  EXPECT_EQ(UseOfReceive(fresh, kBytes, threads.size()), CopyUse::kReceiveFresh);
  EXPECT_EQ(UseOfReceive(fresh, kBytes, 16), CopyUse::kReceive);

  LateDma dma;
  EXPECT_TRUE(buffers.Copy({{source.data()}, {device.data()}, kBytes, true}, dma));
  EXPECT_TRUE(buffers.Copy({fresh, {device.data()}, kBytes, false}, dma));
  const std::string margin(kMargin, '\0');
  EXPECT_TRUE(std::string_view(pages, room) == margin + source + margin);
  EXPECT_EQ(UseOfReceive(fresh, kBytes, threads.size()), CopyUse::kReceive);
  munmap(pages, room);
}

// Two sends at once, and then a pause, for each turn. It returns how many turns went from the
// cache.
int CachedTurns(StoreChooser& chooser, int streamed_ms, int cached_ms) {
  int cached_turns = 0;
  StoreChooser::Time now;
  for (int turn = 0; turn < 96; ++turn) {
    const bool cached = chooser.use() == CopyUse::kSendFromCache;
    cached_turns += cached ? 1 : 0;
    now += std::chrono::seconds(cached ? 9 : 1);
    for (int send = 0; send < 2; ++send) chooser.Begin(now);
    now += std::chrono::milliseconds(cached ? cached_ms : streamed_ms);
    for (int send = 0; send < 2; ++send) {
      chooser.Sent(StoreChooser::kTurnBytes / 2, now);
      chooser.End(now);
    }
  }
  return cached_turns;
}

TEST(StoreChooser, KeepsToTheFasterWayAndFollowsAChange) {
  StoreChooser chooser;
  EXPECT_EQ(CachedTurns(chooser, 6, 5), 92);
  EXPECT_LE(CachedTurns(chooser, 6, 12), 8);
  EXPECT_GE(CachedTurns(chooser, 6, 5), 90);
}

}  // namespace
}  // namespace gpuferry
