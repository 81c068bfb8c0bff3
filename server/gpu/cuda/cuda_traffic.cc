
#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "lib/base/units.h"
#include "server/gpu/cuda/cuda_gpu.h"

namespace gpuferry {

CudaTraffic::CudaTraffic(int ordinal, Span to, Span from, bool launches_block)
    : launches_block_(launches_block) {
  std::promise<void> flowing;
  const std::future<void> started = flowing.get_future();
  // If the thread fails early, destroying the promise ends the wait below.
  thread_ = std::thread([this, ordinal, to, from, promise = std::move(flowing)]() mutable {
    std::promise<void> own = std::move(promise);
    status_ = CopyUntilStopped(ordinal, to, from, own);
  });
  started.wait();
}

absl::Status CudaTraffic::Stop() {
  stopping_ = true;
  thread_.join();
  return status_;
}

absl::Status CudaTraffic::CopyUntilStopped(int ordinal, Span to, Span from,
                                           std::promise<void>& flowing) {
  // Enough is queued to cover a late wake-up, and little enough to stop within milliseconds.
  constexpr uint64_t kChunk = 16 * kMiB;
  std::array<cudaEvent_t, 3> in_flight{};
  cudaStream_t stream = nullptr;
  const absl::Cleanup release = [&] {
    if (stream != nullptr) cudaStreamDestroy(stream);
    for (cudaEvent_t event : in_flight) {
      if (event != nullptr) cudaEventDestroy(event);
    }
  };
  const auto check = [](cudaError_t error) { return CudaStatus(error, "keep the link busy"); };
  RETURN_IF_ERROR(check(cudaSetDevice(ordinal)));
  RETURN_IF_ERROR(check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
  for (cudaEvent_t& event : in_flight) {
    RETURN_IF_ERROR(check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)));
  }
  // Under CUDA_LAUNCH_BLOCKING, the driver starves other streams' copies while this one has work
  // queued, so it must run dry after each copy. It also does so now and then without that setting,
  // so that no driver can hold up a sample for ever.
  constexpr std::chrono::microseconds kPause{100};
  const std::chrono::milliseconds stretch(launches_block_ ? 0 : 500);
  auto next_pause = std::chrono::steady_clock::now() + stretch;
  uint64_t offset = 0;
  for (size_t copy = 0; copy == 0 || !stopping_; ++copy) {
    cudaEvent_t event = in_flight.at(copy % in_flight.size());
    const uint64_t bytes = std::min(kChunk, from.size - offset);
    RETURN_IF_ERROR(check(cudaEventSynchronize(event)));
    RETURN_IF_ERROR(check(cudaMemcpyAsync(to.address() + offset, from.address() + offset, bytes,
                                          cudaMemcpyDefault, stream)));
    RETURN_IF_ERROR(check(cudaEventRecord(event, stream)));
    offset = (offset + bytes) % from.size;
    if (copy == 0) flowing.set_value();
    if (std::chrono::steady_clock::now() < next_pause) continue;
    RETURN_IF_ERROR(check(cudaStreamSynchronize(stream)));
    std::this_thread::sleep_for(kPause);
    next_pause = std::chrono::steady_clock::now() + stretch;
  }
  return check(cudaStreamSynchronize(stream));
}

}  // namespace gpuferry
