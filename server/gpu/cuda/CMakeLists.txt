# The real machine reaches CUDA through the CudaDriver interface, so it builds without a toolkit.
gpuferry_library(gpuferry_real_machine SOURCES linux_host.cc real_machine.cc DEPS gpuferry_machine)

if(NOT GPUFERRY_HAS_CUDA)
  gpuferry_library(gpuferry_cuda SOURCES no_cuda_driver.cc DEPS gpuferry_gpu)
  return()
endif()

gpuferry_library(gpuferry_cuda
  SOURCES cuda_driver.cc cuda_gpu.cc cuda_memory.cc cuda_status.cc cuda_traffic.cc
  DEPS gpuferry_gpu gpuferry_host gpuferry_kernels gpuferry_model gpuferry_staged)
target_include_directories(gpuferry_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
set_property(SOURCE cuda_driver.cc PROPERTY COMPILE_DEFINITIONS
             GPUFERRY_ARCHITECTURES=${GPUFERRY_ARCHITECTURE_LIST})
