// What every implementation of Gpu must do.
#include <cstring>

#include "lib/base/units.h"
#include "tests/gpu/rig.h"

namespace gpuferry {
namespace {

using enum MemoryKind;

class Contract : public GpuTest {};

TEST_P(Contract, CopiesArriveWholeBothWaysFromEveryKindOfMemory) {
  const Owned<Stream> stream = gpu().CreateStream();
  for (const MemoryKind kind : {kPageable, kPinned, kWriteCombined, kRegistered}) {
    for (const uint64_t size : {uint64_t{1}, uint64_t{4097}, 3 * kMiB + 5}) {
      SCOPED_TRACE(fmt::format("{} bytes of {}", size, NameOf(kind)));
      const Pattern pattern = FreshPattern();
      const Buffer source = Filled(kind, size, pattern);
      const Buffer device = Filled(kDevice, size, pattern.Poison());
      const Buffer back = Filled(kind, size, pattern.Poison());
      gpu().Copy(*device, *source, *stream);
      gpu().Copy(*back, *device, *stream);
      gpu().Synchronize(*stream);
      EXPECT_OK(Holds(*device, pattern));
      EXPECT_OK(Holds(*back, pattern));
    }
  }
}

TEST_P(Contract, TheSpinKernelLastsAtLeastItsTime) {
  const Owned<Event> start = gpu().CreateEvent(EventUse::kTiming);
  const Owned<Event> end = gpu().CreateEvent(EventUse::kTiming);
  gpu().Record(*start, kDefaultStream);
  gpu().Launch(kSpinKernel, {.nanoseconds = 5'000'000}, kDefaultStream);
  gpu().Record(*end, kDefaultStream);
  gpu().SynchronizeDevice();
  EXPECT_GE(gpu().ElapsedSeconds(*start, *end), 4.9e-3);
}

TEST_P(Contract, ABlockingCopyToTheHostHasArrivedWhenItReturns) {
  const Pattern pattern = FreshPattern();
  const Buffer device = Filled(kDevice, 4 * kMiB, pattern);
  for (const MemoryKind kind : {kPageable, kPinned}) {
    const Buffer back = Filled(kind, device->size, pattern.Poison());
    gpu().CopyBlocking(*back, *device);
    EXPECT_OK(Holds(*back, pattern));
  }
}

TEST_P(Contract, StagedCopiesTakeAnySizeAndAlignmentAndTouchNothingElse) {
  constexpr uint64_t kRoom = 40 * kMiB;
  const Buffer source = Filled(kPageable, kRoom, FreshPattern());
  const Buffer device = Allocate(kDevice, kRoom);
  const Buffer back = Allocate(kPageable, kRoom);
  for (const uint64_t size :
       {uint64_t{1}, 512 * kKiB - 1, 512 * kKiB, 2 * kMiB + 63, 37 * kMiB + 1}) {
    for (const uint64_t offset : {1, 64}) {
      SCOPED_TRACE(fmt::format("{} bytes at {}", size, offset));
      std::memset(back->host, 0, size + 2 * offset + 1);
      gpu().Fill(device->First(size + 8), FreshPattern());
      gpu().CopyStaged(device->Part(3, size), source->Part(offset, size));
      gpu().CopyStaged(back->Part(2 * offset, size), device->Part(3, size));
      EXPECT_EQ(std::memcmp(back->host + 2 * offset, source->host + offset, size), 0);
      EXPECT_EQ(back->host[2 * offset - 1], std::byte{0});
      EXPECT_EQ(back->host[2 * offset + size], std::byte{0});
    }
  }
}

TEST_P(Contract, AStagedCopyFollowsItsStreamsWork) {
  const Pattern pattern = FreshPattern();
  const Buffer source = Filled(kPinned, 8 * kMiB, pattern);
  const Buffer device = Allocate(kDevice, 8 * kMiB);
  const Buffer back = Allocate(kPageable, 8 * kMiB);
  const Owned<Stream> stream = gpu().CreateStream();
  gpu().Launch(kSpinKernel, {.nanoseconds = 20'000'000}, *stream);
  gpu().Copy(*device, *source, *stream);
  gpu().CopyStagedAfter(*back, *device, *stream);
  EXPECT_EQ(std::memcmp(back->host, source->host, back->size), 0);
}

TEST_P(Contract, StagingOnTheHostMovesEveryByte) {
  const Buffer source = Filled(kPageable, 5 * kMiB + 1, FreshPattern());
  const Buffer pinned = Filled(kPinned, 5 * kMiB + 1, FreshPattern());
  gpu().StageOnHost(*pinned, *source);
  EXPECT_EQ(std::memcmp(pinned->host, source->host, source->size), 0);
}

TEST_P(Contract, TheCheckFindsTheFirstWrongByteEvenIfItIsTheLast) {
  const Pattern pattern = FreshPattern();
  for (const uint64_t wrong : {0, 11, 100'002}) {
    const Buffer data = Filled(kPinned, 100'003, pattern);
    data->host[wrong] ^= std::byte{1};
    data->host[100'002] ^= std::byte{2};
    EXPECT_EQ(gpu().FindWrongByte(*data, pattern), wrong);
  }
}

TEST_P(Contract, AStreamThatFollowsAnEventSeesTheWorkBeforeIt) {
  const Pattern pattern = FreshPattern();
  const Buffer source = Filled(kPinned, 8 * kMiB, pattern);
  const Buffer device = Filled(kDevice, source->size, pattern.Poison());
  const Buffer back = Filled(kPinned, source->size, pattern.Poison());
  const Owned<Stream> first = gpu().CreateStream();
  const Owned<Stream> second = gpu().CreateStream();
  const Owned<Event> sent = gpu().CreateEvent(EventUse::kOrdering);
  gpu().Copy(*device, *source, *first);
  gpu().Record(*sent, *first);
  gpu().StreamWaitEvent(*second, *sent);
  gpu().Copy(*back, *device, *second);
  gpu().Synchronize(*second);
  EXPECT_OK(Holds(*back, pattern));
}

TEST_P(Contract, TheDefaultStreamWaitsForTheOthers) {
  const Pattern pattern = FreshPattern();
  const Buffer source = Filled(kPinned, 8 * kMiB, pattern);
  const Buffer device = Filled(kDevice, source->size, pattern.Poison());
  const Buffer back = Filled(kPinned, source->size, pattern.Poison());
  const Owned<Stream> stream = gpu().CreateStream();
  gpu().Copy(*device, *source, *stream);
  gpu().CopyBlocking(*back, *device);
  EXPECT_OK(Holds(*back, pattern));
}

TEST_P(Contract, EventsTimeTheWorkBetweenThem) {
  const Buffer source = Filled(kPinned, 8 * kMiB, FreshPattern());
  const Buffer device = Allocate(kDevice, source->size);
  const Owned<Stream> stream = gpu().CreateStream();
  const Owned<Event> start = gpu().CreateEvent(EventUse::kTiming);
  const Owned<Event> end = gpu().CreateEvent(EventUse::kTiming);
  const double before = host().Now();
  gpu().Record(*start, *stream);
  gpu().Copy(*device, *source, *stream);
  gpu().Record(*end, *stream);
  gpu().Synchronize(*end);
  const double outside = host().Now() - before;
  // No host link reaches 1 TB/s.
  EXPECT_GT(gpu().ElapsedSeconds(*start, *end), static_cast<double>(source->size) / 1e12);
  EXPECT_LE(gpu().ElapsedSeconds(*start, *end), outside);
}

TEST_P(Contract, AClosedGateHoldsTheStreamUntilItIsOpened) {
  const Pattern pattern = FreshPattern();
  const Buffer device = Filled(kDevice, 4096, pattern);
  const Buffer back = Filled(kPinned, device->size, pattern.Poison());
  const Owned<Stream> stream = gpu().CreateStream();
  gpu().CloseGate(*stream);
  gpu().Copy(*back, *device, *stream);
  const absl::Status untouched = Holds(*back, pattern.Poison());
  gpu().OpenGate();
  gpu().Synchronize(*stream);
  // A debugging tool may run each kernel to its end, and the gate then has to say that it let go.
  EXPECT_TRUE(untouched.ok() || gpu().GateTimedOut());
  EXPECT_OK(Holds(*back, pattern));
}

TEST_P(Contract, AGateThatIsNeverOpenedTimesOutAndSaysSo) {
  const Owned<Stream> stream = gpu().CreateStream();
  gpu().CloseGate(*stream);
  gpu().Synchronize(*stream);
  EXPECT_TRUE(gpu().GateTimedOut());
}

TEST_P(Contract, MoreWorkThanTheLaunchQueueHoldsDoesNotHangBehindTheGate) {
  const Pattern pattern = FreshPattern();
  const Buffer from = Filled(kDevice, 64, pattern);
  const Buffer to = Filled(kDevice, 64, pattern.Poison());
  const Owned<Stream> stream = gpu().CreateStream();
  gpu().CloseGate(*stream);
  for (int i = 0; i < 3000; ++i)
    gpu().Launch(kCopyKernel, {.inputs = {from->device}, .output = to->device, .count = 64},
                 *stream);
  gpu().OpenGate();
  gpu().Synchronize(*stream);
  EXPECT_TRUE(gpu().GateTimedOut());
  EXPECT_OK(Holds(*to, pattern));
}

TEST_P(Contract, AGraphRunsOnlyWhenReplayedAndThenOnTheDataOfThatTime) {
  const Buffer source = Allocate(kPinned, 4096);
  const Pattern untouched = FreshPattern();
  const Buffer device = Filled(kDevice, source->size, untouched);
  const Owned<Stream> stream = gpu().CreateStream();
  const Owned<Graph> graph = gpu().Capture(*stream, [&] { gpu().Copy(*device, *source, *stream); });
  EXPECT_OK(Holds(*device, untouched));
  for (int replay = 0; replay < 2; ++replay) {
    const Pattern pattern = FreshPattern();
    WritePattern(gpu(), host(), *source, pattern);
    gpu().Replay(*graph, *stream);
    gpu().Synchronize(*stream);
    EXPECT_OK(Holds(*device, pattern));
  }
}

TEST_P(Contract, ManagedMemoryKeepsItsDataAsItMigrates) {
  if (!gpu().traits().migrates_on_demand) GTEST_SKIP() << "needs a GPU that can prefetch";
  const Pattern pattern = FreshPattern();
  const Buffer data = Filled(kManaged, 2 * kMiB + 8, pattern);
  const Owned<Stream> stream = gpu().CreateStream();
  gpu().Prefetch(*data, Side::kDevice, *stream);
  gpu().Synchronize(*stream);
  EXPECT_EQ(gpu().FindWrongByte(*data, pattern), std::nullopt);
  gpu().TouchOnHost(*data);
  EXPECT_OK(Holds(*data, pattern));
}

TEST_P(Contract, CopiesStayRightBesideTraffic) {
  const Pattern pattern = FreshPattern();
  const Buffer source = Filled(kPinned, kMiB, pattern);
  const Buffer device = Filled(kDevice, kMiB, pattern.Poison());
  const Buffer other_host = Allocate(kPinned, kMiB);
  const Buffer other_device = Filled(kDevice, kMiB, FreshPattern());
  const Owned<Stream> stream = gpu().CreateStream();
  {
    const Traffic traffic = gpu().StartTraffic(*other_host, *other_device);
    gpu().Copy(*device, *source, *stream);
    gpu().Synchronize(*stream);
  }
  EXPECT_OK(Holds(*device, pattern));
}

TEST_P(Contract, AFailedAllocationNamesItselfAndLeavesTheGpuUsable) {
  const absl::StatusOr<Buffer> refused = gpu().Allocate(kDevice, uint64_t{1} << 50);
  EXPECT_TRUE(absl::IsResourceExhausted(refused.status()));
  EXPECT_THAT(ErrorOf(refused), HasSubstr("1 PiB of device memory"));
  const Pattern pattern = FreshPattern();
  EXPECT_OK(Holds(*Filled(kDevice, 64, pattern), pattern));
}

INSTANTIATE_FOR_BOTH(Contract);

}  // namespace
}  // namespace gpuferry
