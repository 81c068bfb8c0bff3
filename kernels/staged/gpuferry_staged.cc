#include "gpuferry_staged.h"

#include <charconv>
#include <cstdlib>
#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>

#include "cuda_driver.h"
#include "staging_pool.h"
#include "stream_order.h"

namespace gpuferry {
namespace {

thread_local std::string last_failure;

[[noreturn]] void Refuse(const std::string& message) {
  throw StagedError(GPUFERRY_STAGED_BAD_INPUT, message);
}

void Check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  throw StagedError(GPUFERRY_STAGED_FAILED,
                    std::string("CUDA cannot ") + action + ": " + cudaGetErrorString(error));
}

StagedCopier::Options OptionsFromEnvironment() {
  StagedCopier::Options options;
  const char* value = std::getenv("GPUFERRY_STAGED_THREADS");
  if (value == nullptr || *value == '\0') return options;
  const std::string_view text = value;
  const unsigned most = options.threads;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), options.threads);
  if (error != std::errc() || end != text.end() || options.threads < 1 || options.threads > most)
    Refuse("GPUFERRY_STAGED_THREADS must be a number from 1 to " + std::to_string(most));
  return options;
}

// One GPU's copier, for all threads. Its callers make that GPU's context current.
class SharedCopier {
 public:
  void Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    const std::lock_guard lock(mutex_);
    ForgetIfReset();
    if (marker_ == nullptr) {
      Check(cudaHostAlloc(&marker_, 1, cudaHostAllocDefault), "pin memory");
      marker_id_ = AttributesOf(marker_).buffer_id;
    }
    if (copier_ == nullptr) copier_ = StagingPool::Make(OptionsFromEnvironment());
    Check(copier_->Copy(to, from, bytes, kind), "make a staged copy");
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    ForgetIfReset();
    copier_.reset();
    cudaFreeHost(std::exchange(marker_, nullptr));
  }

 private:
  // cudaDeviceReset and Numba's cuda.close() free the copier's buffers and streams, whose addresses
  // may then be somebody else's. It cannot even be destroyed, so its threads sleep on.
  void ForgetIfReset() {
    if (marker_ == nullptr || AttributesOf(marker_).buffer_id == marker_id_) return;
    std::ignore = copier_.release();
    marker_ = nullptr;
  }

  std::mutex mutex_;
  std::unique_ptr<StagingPool> copier_;
  // An allocation that ends when the copier's do.
  void* marker_ = nullptr;
  uint64_t marker_id_ = 0;
};

class Copiers {
 public:
  // Never destroyed: at exit, CUDA may have gone first, and other threads may still be copying.
  static Copiers& OfProcess() {
    static auto* copiers = new Copiers;
    return *copiers;
  }

  SharedCopier& For(int ordinal) {
    const std::lock_guard lock(mutex_);
    return by_ordinal_[ordinal];
  }

  void Release() {
    const std::lock_guard lock(mutex_);
    for (auto& [ordinal, copier] : by_ordinal_) {
      const PrimaryContext context(ordinal);
      copier.Release();
    }
  }

 private:
  std::mutex mutex_;
  std::map<int, SharedCopier> by_ordinal_;
};

bool Holds(const PointerAttributes& allocation, const void* address, size_t bytes) {
  return bytes <= allocation.start + allocation.size - reinterpret_cast<CUdeviceptr>(address);
}

void Await(cudaStream_t stream) {
  Check(AwaitEarlierWork(stream), "finish the stream's earlier work");
}

void AwaitOnGpuOf(const void* memory, cudaStream_t stream) {
  std::optional<PrimaryContext> context;
  if (const PointerAttributes owner = AttributesOf(memory); owner.memory_type != 0)
    context.emplace(owner.ordinal);
  Await(stream);
}

void Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t after) {
  if (bytes == 0) return;
  const void* host_data = kind == cudaMemcpyHostToDevice ? from : to;
  const void* device_data = kind == cudaMemcpyHostToDevice ? to : from;
  if (host_data == nullptr) Refuse("the host pointer is null");
  const PointerAttributes device = AttributesOf(device_data);
  if (device.memory_type != CU_MEMORYTYPE_DEVICE)
    Refuse("the device pointer is not to a GPU's memory");
  const PrimaryContext context(device.ordinal);
  if (device.context != nullptr && device.context != context.get())
    Refuse("the GPU's memory belongs to a context other than the primary one");
  const PointerAttributes host = AttributesOf(host_data);
  if (host.memory_type == CU_MEMORYTYPE_DEVICE && host.managed == 0)
    Refuse("the host pointer is to a GPU's memory");

  // With no lock held, so that one thread's long kernel does not hold up another's copy.
  Await(after);
  const bool pinned = host.memory_type == CU_MEMORYTYPE_HOST && Holds(host, host_data, bytes);
  if (!pinned && bytes >= StagedCopier::Options().smallest_bytes)
    return Copiers::OfProcess().For(device.ordinal).Copy(to, from, bytes, kind);
  Check(CopyUnstaged(to, from, bytes, kind, after), "copy");
}

template <typename Body>
int StatusOf(const Body& body) {
  try {
    InitDriver();
    body();
    return GPUFERRY_STAGED_OK;
  } catch (const StagedError& error) {
    last_failure = error.what();
    return error.status;
  } catch (const std::exception& error) {
    last_failure = error.what();
    return GPUFERRY_STAGED_FAILED;
  }
}

}  // namespace
}  // namespace gpuferry

int gpuferry_staged_init() { return gpuferry::StatusOf(gpuferry::OptionsFromEnvironment); }

int gpuferry_staged_to_device(void* device, const void* host, size_t bytes, cudaStream_t after) {
  return gpuferry::StatusOf(
      [&] { gpuferry::Copy(device, host, bytes, cudaMemcpyHostToDevice, after); });
}

int gpuferry_staged_to_host(void* host, const void* device, size_t bytes, cudaStream_t after) {
  return gpuferry::StatusOf(
      [&] { gpuferry::Copy(host, device, bytes, cudaMemcpyDeviceToHost, after); });
}

int gpuferry_staged_wait(const void* memory, cudaStream_t stream) {
  return gpuferry::StatusOf([&] { gpuferry::AwaitOnGpuOf(memory, stream); });
}

int gpuferry_staged_release() {
  return gpuferry::StatusOf([] { gpuferry::Copiers::OfProcess().Release(); });
}

const char* gpuferry_staged_error() { return gpuferry::last_failure.c_str(); }
