#include "staged_copier.h"

#include "staging_pool.h"
#include "stream_order.h"

namespace gpuferry {

class StagedCopier::Pool {
 public:
  explicit Pool(const Options& options)
      : smallest_bytes_(options.smallest_bytes), staging_(StagingPool::Make(options)) {}

  cudaError_t Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                   cudaStream_t after) {
    if (const cudaError_t error = AwaitEarlierWork(after)) return error;
    if (bytes < smallest_bytes_ || bytes == 0) return CopyUnstaged(to, from, bytes, kind, after);
    return staging_->Copy(to, from, bytes, kind);
  }

 private:
  size_t smallest_bytes_;
  std::unique_ptr<StagingPool> staging_;
};

StagedCopier::StagedCopier() : StagedCopier(Options()) {}

StagedCopier::StagedCopier(const Options& options) : pool_(std::make_unique<Pool>(options)) {}

StagedCopier::~StagedCopier() = default;

cudaError_t StagedCopier::ToDevice(void* device, const void* host, size_t bytes,
                                   cudaStream_t after) {
  return pool_->Copy(device, host, bytes, cudaMemcpyHostToDevice, after);
}

cudaError_t StagedCopier::ToHost(void* host, const void* device, size_t bytes, cudaStream_t after) {
  return pool_->Copy(host, device, bytes, cudaMemcpyDeviceToHost, after);
}

}  // namespace gpuferry
