// Makes its first large copy while a kernel on another stream waits for that copy to end.
#include <cstdio>
#include <vector>

// Gives up after about ten seconds, so that a deadlock cannot hang the GPU.
__global__ void Await(const volatile int* copied, int* seen) {
  const long long start = clock64();
  while (*copied == 0 && clock64() - start < 15'000'000'000) {
  }
  *seen = *copied;
}

int main() {
  std::vector<char> data(64 << 20, 1);
  char* device = nullptr;
  int* flags = nullptr;
  cudaStream_t waiting = nullptr;
  cudaStream_t copying = nullptr;
  cudaMalloc(&device, data.size());
  cudaMallocHost(&flags, 2 * sizeof(int));
  cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&copying, cudaStreamNonBlocking);
  if (flags == nullptr) return std::puts(cudaGetErrorName(cudaGetLastError()));
  flags[0] = flags[1] = 0;
  Await<<<1, 1, 0, waiting>>>(&flags[0], &flags[1]);
  cudaMemcpyAsync(device, data.data(), data.size(), cudaMemcpyDefault, copying);
  cudaStreamSynchronize(copying);
  flags[0] = 1;
  cudaStreamSynchronize(waiting);
  cudaMemcpy(device, data.data(), data.size(), cudaMemcpyDefault);
  if (const cudaError_t error = cudaGetLastError()) return std::puts(cudaGetErrorName(error));
  if (flags[1] == 0) return std::puts("the copy waited for the kernel");
}
