// Uses every public name of the C++ header. It only has to compile and link.
#include <gpuferry_staged.h>
#include <staged_copier.h>

// Programs that link the shared library have these compiled in.
using Options = gpuferry::StagedCopier::Options;
static_assert(sizeof(gpuferry::StagedCopier) == 8 && sizeof(Options) == 24);
static_assert(offsetof(Options, threads) == 0 && offsetof(Options, chunk_bytes) == 8 &&
              offsetof(Options, smallest_bytes) == 16);
static_assert(GPUFERRY_STAGED_OK == 0 && GPUFERRY_STAGED_BAD_INPUT == 1 &&
              GPUFERRY_STAGED_FORKED == 2 && GPUFERRY_STAGED_FAILED == 3);

int main() {
  const Options options{.threads = 4, .chunk_bytes = 1 << 20, .smallest_bytes = 4096};
  gpuferry::StagedCopier tuned(options);
  gpuferry::StagedCopier copier;
  const size_t bytes = options.PinnedBytes();
  void* device = nullptr;
  const void* source = nullptr;
  const cudaError_t errors[] = {copier.ToDevice(device, source, bytes),
                                copier.ToHost(device, source, bytes),
                                tuned.ToDevice(device, source, bytes, cudaStreamPerThread),
                                tuned.ToHost(device, source, bytes, cudaStreamPerThread)};
  return errors[0];
}
