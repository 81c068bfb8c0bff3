// Returns from main while another thread goes on copying.
#include <atomic>
#include <chrono>
#include <thread>

std::atomic<int> copies = 0;

void CopyUntilRefused() {
  constexpr size_t kBytes = 256 << 20;
  char* host = new char[kBytes]();
  char* device = nullptr;
  cudaMalloc(&device, kBytes);
  while (cudaMemcpy(device, host, kBytes, cudaMemcpyDefault) == cudaSuccess) ++copies;
  copies = -1;
}

int main() {
  std::thread(CopyUntilRefused).detach();
  while (copies >= 0 && copies < 3) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return copies < 0 ? 1 : 0;
}
