if(GPUFERRY_HAS_CUDA)
  add_subdirectory(staged)
  gpuferry_library(gpuferry_kernels
    SOURCES copy.cu elementwise.cu gate.cu heat.cu matmul.cu pattern.cu synthetic.cu transform.cu)
  if(GPUFERRY_WERROR)
    target_compile_options(gpuferry_kernels PRIVATE -Werror=all-warnings)
  endif()

  gpuferry_library(gpuferry_cuda SOURCES cuda_driver.cc cuda_gpu.cc cuda_memory.cc cuda_status.cc cuda_traffic.cc
    DEPS gpuferry_gpu gpuferry_kernels gpuferry_staged gpuferry_system)
  target_include_directories(gpuferry_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  set_property(SOURCE cuda_driver.cc PROPERTY COMPILE_DEFINITIONS
               GPUFERRY_ARCHITECTURES=${GPUFERRY_ARCHITECTURE_LIST})
else()
  gpuferry_library(gpuferry_cuda SOURCES no_cuda_driver.cc DEPS gpuferry_gpu)
endif()
