#include <staged_copier.h>

#include <cstdio>
#include <vector>

int main() {
  const std::vector<char> sent(50'000'000, 7);
  std::vector<char> received(sent.size());
  void* device = nullptr;
  gpuferry::StagedCopier copier;
  cudaError_t error = cudaMalloc(&device, sent.size());
  if (error == cudaSuccess) error = copier.ToDevice(device, sent.data(), sent.size());
  if (error == cudaSuccess) error = copier.ToHost(received.data(), device, sent.size());
  std::puts(sent == received ? "copied" : cudaGetErrorString(error));
  return error;
}
