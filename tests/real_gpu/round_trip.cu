// Sends, changes and receives 64 MiB of pageable memory, whole and as rows, through the runtime.
#include <cstdio>
#include <numeric>
#include <vector>

__global__ void AddOne(unsigned* data) { ++data[blockIdx.x * blockDim.x + threadIdx.x]; }

int main() {
  constexpr size_t kSide = 4096;
  constexpr size_t kPitch = kSide * sizeof(unsigned);
  std::vector<unsigned> in(kSide * kSide);
  std::vector<unsigned> out(in.size());
  std::iota(in.begin(), in.end(), 0);
  unsigned* device = nullptr;
  cudaMalloc(&device, kSide * kPitch);
  cudaMemcpy(device, in.data(), kSide * kPitch, cudaMemcpyHostToDevice);
  AddOne<<<in.size() / 256, 256>>>(device);
  cudaMemcpy2D(out.data(), kPitch, device, kPitch, kPitch / 2, kSide, cudaMemcpyDefault);
  if (const cudaError_t error = cudaGetLastError()) return std::puts(cudaGetErrorName(error));
  for (size_t i = 0; i < in.size(); ++i) {
    if (out[i] != (i % kSide < kSide / 2 ? i + 1 : 0)) return std::puts("wrong data");
  }
}
