# Sets GPUFERRY_NVML_INCLUDE_DIR. Only the header is needed: the library is loaded at run time.

find_path(GPUFERRY_NVML_INCLUDE_DIR nvml.h
          HINTS ${PROJECT_SOURCE_DIR}/.tools/nvml ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}
          DOC "The folder that holds nvml.h")
if(GPUFERRY_HAS_CUDA AND NOT GPUFERRY_NVML_INCLUDE_DIR)
  message(FATAL_ERROR "nvml.h was not found. scripts/run.sh fetches it; or install cuda-nvml-dev "
                      "or libnvidia-ml-dev, or set GPUFERRY_NVML_INCLUDE_DIR")
endif()
