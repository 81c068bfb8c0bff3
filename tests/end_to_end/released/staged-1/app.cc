// Uses every public name of release 1's header. It only has to compile and link.
#include <staged_copier.h>

int main() {
  const gpuferry::StagedCopier::Options options{
      .threads = 4, .chunk_bytes = 1 << 20, .smallest_bytes = 4096};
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
