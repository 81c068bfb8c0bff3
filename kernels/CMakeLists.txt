if(NOT GPUFERRY_HAS_CUDA)
  return()
endif()

add_subdirectory(staged)
include(${PROJECT_SOURCE_DIR}/cmake/StagedLibrary.cmake)
gpuferry_library(gpuferry_kernels
  SOURCES copy.cu elementwise.cu gather.cu heat.cu matmul.cu pattern.cu spin.cu synthetic.cu
          transform.cu)
if(GPUFERRY_WERROR)
  target_compile_options(gpuferry_kernels PRIVATE -Werror=all-warnings)
endif()
