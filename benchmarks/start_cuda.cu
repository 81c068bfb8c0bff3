// Starts CUDA and exits: the least that any program on the GPU takes.
#include <cuda_runtime_api.h>

int main() { return cudaFree(nullptr) == cudaSuccess ? 0 : 2; }
