// random_program SEED OPERATIONS LARGEST_BYTES: threads that make random copies, kernels and events
// on streams of each kind. They leave nothing unordered, so the checksum depends only on the
// arguments.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <thread>
#include <vector>

#include "tests/accelerator/calls.h"

namespace gpuferry::accelerator {
namespace {

constexpr int kThreads = 4;
// Bytes around a copy, which have to stay as they are.
constexpr size_t kMargin = 256;

// Mix of fake_driver.h.
constexpr const char* kKernel = R"(
.version 6.0
.target sm_35
.address_size 64
.entry mix(.param .u64 data, .param .u64 bytes, .param .u32 salt) {
  .reg .u64 base, count, i, at;
  .reg .u32 add, block, thread, value, low;
  .reg .pred past;
  ld.param.u64 base, [data];
  ld.param.u64 count, [bytes];
  ld.param.u32 add, [salt];
  mov.u32 block, %ctaid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 low, block, 256, thread;
  cvt.u64.u32 i, low;
  setp.ge.u64 past, i, count;
  @past ret;
  add.u64 at, base, i;
  ld.u8 value, [at];
  mad.lo.u32 value, value, 5, add;
  add.u32 value, value, low;
  st.u8 [at], value;
  ret;
})";

void Check(CUresult result, int line = __builtin_LINE()) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "CUDA error %d at line %d\n", result, line);
  _exit(1);
}

struct Lane {
  enum Kind { kLegacy, kPerThread, kBlocking, kNonBlocking };
  Kind kind;
  CUstream stream;
};

Lane NewLane(Lane::Kind kind) {
  CUstream stream = nullptr;
  Check(cuStreamCreate(&stream, kind == Lane::kNonBlocking ? CU_STREAM_NON_BLOCKING : 0));
  return {kind, stream};
}

class Worker {
 public:
  Worker(uint64_t seed, size_t largest, CUfunction kernel, std::vector<Lane> lanes)
      : random_(seed), largest_(largest), kernel_(kernel), lanes_(std::move(lanes)) {
    lanes_.insert(lanes_.end(), {NewLane(Lane::kBlocking), NewLane(Lane::kNonBlocking)});
    std::ranges::generate(noise_, [&] { return static_cast<char>(random_()); });
    Check(cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING));
    Check(cuMemHostAlloc(reinterpret_cast<void**>(&pinned_), room_, 0));
    for (Buffer& buffer : buffers_) {
      Check(cuMemAlloc(&buffer.address, room_));
      Check(cuMemsetD8Async(buffer.address, 1, room_, lanes_[buffer.lane].stream));
    }
  }

  uint64_t Run(int operations) {
    for (int i = 0; i < operations; ++i) Step();
    for (const Buffer& buffer : buffers_) {
      Check(cuMemcpyDtoHAsync(pageable_.data(), buffer.address, room_, lanes_[buffer.lane].stream));
      Absorb(pageable_.data(), room_);
    }
    return checksum_;
  }

 private:
  struct Buffer {
    CUdeviceptr address = 0;
    // Where its latest work is.
    size_t lane = 0;
  };

  size_t Below(size_t limit) { return random_() % limit; }

  void Absorb(const char* data, size_t bytes) {
    checksum_ = checksum_ * 1099511628211 + std::hash<std::string_view>()({data, bytes});
  }

  // With no event where CUDA orders the two streams by itself.
  void MoveTo(Buffer& buffer, size_t lane) {
    const Lane& from = lanes_[buffer.lane];
    const Lane& to = lanes_[lane];
    const auto [first, second] = std::minmax(from.kind, to.kind);
    if (buffer.lane != lane && (first != Lane::kLegacy || second == Lane::kNonBlocking)) {
      Check(cuEventRecord(event_, from.stream));
      Check(cuStreamWaitEvent(to.stream, event_, 0));
    }
    buffer.lane = lane;
  }

  void Step() {
    Buffer& buffer = buffers_[Below(buffers_.size())];
    MoveTo(buffer, Below(lanes_.size()));
    const Lane& lane = lanes_[buffer.lane];
    const double scale = std::exp2(-static_cast<double>(Below(1000)) / (Below(4) == 0 ? 40 : 200));
    uint64_t bytes =
        std::max<size_t>(static_cast<size_t>(scale * static_cast<double>(largest_)), 2);
    char* device = Pointer(buffer.address) + Below(largest_ - bytes + 1);
    auto salt = static_cast<uint32_t>(random_());
    std::array<void*, 3> arguments = {static_cast<void*>(&device), &bytes, &salt};
    switch (Below(16)) {
      case 0:
        return Check(cuLaunchHostFunc(
            lane.stream, [](void*) { usleep(200); }, nullptr));
      case 1:
        return Check(
            cuMemsetD8Async(Address(device), static_cast<uint8_t>(salt), bytes, lane.stream));
      case 2:
      case 3:
      case 4:
        return Check(cuLaunchKernel(kernel_, static_cast<unsigned>(bytes / 256 + 1), 1, 1, 256, 1,
                                    1, 0, lane.stream, arguments.data(), nullptr));
      case 5:
        // Past the end of the buffer. It queues nothing, and MoveTo counts on work in each lane.
        checksum_ += cuMemcpyHtoDAsync(buffer.address + room_ - bytes + 1, noise_.data(), bytes,
                                       lane.stream);
        [[fallthrough]];
      default:
        return Copy(device, bytes, lane);
    }
  }

  void Copy(char* device, size_t bytes, const Lane& lane) {
    const bool sending = Below(2) == 0;
    const bool pinned = Below(8) == 0;
    char* area = pinned ? pinned_ : pageable_.data();
    char* host = area + Below(kMargin);
    std::memcpy(area, &noise_[Below(kMargin)], bytes + kMargin);
    const size_t way = Below(8);
    const bool batch = way == 0 && lane.kind != Lane::kLegacy && Symbol("cuMemcpyBatchAsync_v2");
    const auto order = static_cast<AccessOrder>(1 + Below(3));
    char* to = sending ? device : host;
    char* from = sending ? host : device;
    if (batch) {
      std::array<char*, 3> tos = {to, to + bytes / 2, Pointer(buffers_[0].address + room_ - 1)};
      std::array froms = {from, from + bytes / 2, noise_.data()};
      std::array<size_t, 3> sizes = {bytes / 2, bytes - bytes / 2, 2};
      // The driver refuses the third, which leaves its buffer.
      const size_t count = Below(4) == 0 ? 3 : 2;
      // The other two orders allow the source to be read before the stream's earlier work.
      if (!sending && order != kInStreamOrder) Check(cuStreamSynchronize(WithMarker(lane)));
      size_t failed = 0;
      const bool older = Below(2) == 0;
      const CUresult result = CallBatch(
          Symbol(older ? "cuMemcpyBatchAsync" : "cuMemcpyBatchAsync_v2"), tos.data(), froms.data(),
          sizes.data(), count, order, lane.stream, older ? &failed : nullptr);
      if (count == 2) Check(result);
      checksum_ += result;
    } else if (way <= 2) {
      const size_t height = 1 + Below(std::min<size_t>(bytes, 1 << Below(13)));
      const size_t pitch = bytes / height;
      const size_t width = pitch - Below(pitch / 4 + 1);
      const Copy2d rows = Rows2d(sending, host, Below(2) == 0 ? width : pitch, device,
                                 Below(2) == 0 ? width : pitch, width, height);
      Make("cuMemcpy2D", "_v2", lane, &rows);
    } else if (way <= 4) {
      Make("cuMemcpy", "", lane, to, from, bytes);
    } else {
      Make(sending ? "cuMemcpyHtoD" : "cuMemcpyDtoH", "_v2", lane, to, from, bytes);
    }
    // Otherwise the driver is done with the host's memory when it returns.
    if (pinned || batch) Check(cuStreamSynchronize(lane.stream));
    if (pinned) std::memcpy(pageable_.data(), pinned_, bytes + kMargin);
    if (!sending) Absorb(pageable_.data(), bytes + kMargin);
  }

  // Puts work on the stream, so that synchronizing it also covers the legacy stream.
  static CUstream WithMarker(const Lane& lane) {
    Check(cuLaunchHostFunc(
        lane.stream, [](void*) {}, nullptr));
    return lane.stream;
  }

  // By any of the functions that put it on that stream.
  template <typename... Arguments>
  void Make(const std::string& stem, const char* version, const Lane& lane,
            Arguments... arguments) {
    const bool per_thread = lane.kind == Lane::kPerThread;
    const size_t way = lane.kind <= Lane::kPerThread ? Below(3) : 0;
    const std::string now = stem + version + (per_thread ? "_ptds" : "");
    const std::string later = stem + "Async" + version + (per_thread && way == 1 ? "_ptsz" : "");
    Check(way == 2 ? Call(Symbol(now), arguments...)
                   : Call(Symbol(later), arguments..., way == 0 ? lane.stream : nullptr));
  }

  std::mt19937_64 random_;
  size_t largest_;
  size_t room_ = largest_ + kMargin;
  CUfunction kernel_;
  std::vector<Lane> lanes_;
  std::vector<char> noise_ = std::vector<char>(room_ + kMargin);
  std::vector<char> pageable_ = std::vector<char>(room_);
  char* pinned_ = nullptr;
  std::array<Buffer, 3> buffers_;
  CUevent event_ = nullptr;
  uint64_t checksum_ = 0;
};

void Run(uint64_t seed, int operations, size_t largest) {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  Check(cuInit(0));
  Check(cuDevicePrimaryCtxRetain(&context, 0));
  Check(cuCtxSetCurrent(context));
  Check(cuModuleLoadData(&module, kKernel));
  Check(cuModuleGetFunction(&kernel, module, "mix"));
  const std::vector<Lane> shared = {{Lane::kLegacy, CU_STREAM_LEGACY},
                                    {Lane::kPerThread, CU_STREAM_PER_THREAD},
                                    NewLane(Lane::kBlocking),
                                    NewLane(Lane::kNonBlocking)};
  std::array<uint64_t, kThreads> checksums{};
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      Check(cuCtxSetCurrent(context));
      checksums[i] =
          Worker(seed * kThreads + i, largest, kernel, shared).Run(operations / kThreads);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const uint64_t checksum : checksums) std::printf("%016lx", checksum);
  std::puts("");
}

}  // namespace
}  // namespace gpuferry::accelerator

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 4) return 2;
  gpuferry::accelerator::Run(std::stoull(argv[1]), std::stoi(argv[2]), std::stoull(argv[3]));
}
