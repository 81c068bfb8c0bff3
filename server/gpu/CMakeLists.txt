gpuferry_library(gpuferry_gpu SOURCES *.cc DEPS gpuferry_base)
# These run over gigabytes outside the timed spans, where they would otherwise set a run's length.
set_property(SOURCE byte_kernels.cc PROPERTY COMPILE_OPTIONS -O3)

gpuferry_library(gpuferry_simulation SOURCES simulator/config.cc DEPS gpuferry_base)
gpuferry_library(gpuferry_simulator SOURCES simulator/sim_*.cc
  DEPS gpuferry_simulation gpuferry_machine)
gpuferry_optimise_lightly(gpuferry_simulation gpuferry_simulator)

# The real machine reaches CUDA through the CudaDriver interface, so it builds without a toolkit.
gpuferry_library(gpuferry_real_machine SOURCES cuda/real_machine.cc
  DEPS gpuferry_machine)

if(NOT GPUFERRY_HAS_CUDA)
  gpuferry_library(gpuferry_cuda SOURCES cuda/no_cuda_driver.cc DEPS gpuferry_gpu)
  return()
endif()

gpuferry_library(gpuferry_cuda SOURCES cuda/cuda_*.cc
  DEPS gpuferry_gpu gpuferry_host gpuferry_kernels gpuferry_model gpuferry_staged)
target_include_directories(gpuferry_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_compile_definitions(gpuferry_cuda PRIVATE
  GPUFERRY_ARCHITECTURES=${GPUFERRY_ARCHITECTURE_LIST})
