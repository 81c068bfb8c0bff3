// An ordinary CUDA program, with the fixes that `diagnose` prints. Its arguments are loop.py's.
//   nvcc -O2 -std=c++20 -I kernels/staged benchmarks/diagnose/in_cuda.cu kernels/staged/*.cc

#include <staged_copier.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int kSide = 4096;
constexpr size_t kCells = size_t{kSide} * kSide;
constexpr size_t kBytes = kCells * sizeof(float);
constexpr int kSweeps = 40;

void Check(cudaError_t error) {
  if (error == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(error));
  exit(1);
}

__global__ void Relax(const float* in, float* out) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  const bool inside = i >= kSide && i + kSide < kCells;
  out[i] = inside ? (in[i - 1] + in[i + 1] + in[i - kSide] + in[i + kSide]) / 4 : in[i];
}

// Smooths one frame after another.
class Blur {
 public:
  explicit Blur(std::string fix) : fix_(std::move(fix)) {
    for (float*& frame : host_) {
      if (fix_ == "none" || fix_ == "stage") {
        frame = static_cast<float*>(malloc(kBytes));
      } else {
        Check(cudaMallocHost(&frame, kBytes));
      }
      std::fill_n(frame, kCells, 1.5F);
    }
    for (float*& grid : device_) Check(cudaMalloc(&grid, kBytes));
    Check(cudaStreamCreateWithFlags(&side_, cudaStreamNonBlocking));
    for (cudaEvent_t* event : {&sent_, &done_})
      Check(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
  }

  double SecondsAStep(double seconds) {
    const auto start = std::chrono::steady_clock::now();
    for (int steps = 1;; ++steps) {
      Step(host_[steps % 3], host_[3]);
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
      if (steps >= 4 && spent.count() >= seconds) return spent.count() / steps;
    }
  }

 private:
  void Step(const float* in, float* out) {
    if (fix_ == "stage") {
      Check(copier_.ToDevice(device_[0], in, kBytes));
    } else if (fix_ == "async") {
      Check(cudaMemcpyAsync(device_[0], in, kBytes, cudaMemcpyHostToDevice));
    } else if (fix_ == "ahead") {
      Check(cudaStreamWaitEvent(nullptr, sent_));
      std::swap(device_[0], device_[2]);
      Check(cudaEventRecord(done_));
      Check(cudaStreamWaitEvent(side_, done_));
      Check(cudaMemcpyAsync(device_[2], in, kBytes, cudaMemcpyHostToDevice, side_));
      Check(cudaEventRecord(sent_, side_));
    } else {
      Check(cudaMemcpy(device_[0], in, kBytes, cudaMemcpyHostToDevice));
    }
    for (int i = 0; i < kSweeps; ++i)
      Relax<<<kCells / 256, 256>>>(device_[i % 2], device_[1 - i % 2]);
    Check(fix_ == "stage" ? copier_.ToHost(out, device_[0], kBytes)
                          : cudaMemcpy(out, device_[0], kBytes, cudaMemcpyDeviceToHost));
  }

  std::string fix_;
  float* host_[4];
  float* device_[3];
  cudaStream_t side_;
  cudaEvent_t sent_;
  cudaEvent_t done_;
  gpuferry::StagedCopier copier_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  if (std::string(argv[1]) == "run") {
    Blur("none").SecondsAStep(argc > 3 ? atof(argv[3]) : 1);
    return 0;
  }
  std::istringstream request(argv[2]);
  std::string fix;
  std::getline(request, fix, ':');
  for (const char* lead = "{\"blur\": {"; std::getline(request, fix, ','); lead = ", ") {
    Blur blur(fix);
    std::vector<double> rounds(5);
    for (double& seconds : rounds) seconds = blur.SecondsAStep(0.08);
    std::sort(rounds.begin(), rounds.end());
    printf("%s\"%s\": %g", lead, fix.c_str(), rounds[2]);
  }
  puts("}}");
}
