add_library(fake_cupti MODULE fake_cupti.cc)
gpuferry_configure(fake_cupti)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti)
gpuferry_program(fake_cuda_program SOURCES fake_cuda_program.cc DEPS ${CMAKE_DL_LIBS})
set_target_properties(fake_cuda_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(fake_cuda_program PRIVATE FAKE_CUPTI="$<TARGET_FILE:fake_cupti>")
add_dependencies(fake_cuda_program fake_cupti)

gpuferry_test(cupti_abi_test SOURCES cupti_abi_test.cc)
list(TRANSFORM CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES APPEND /../../../extras/CUPTI/include
     OUTPUT_VARIABLE extras)
find_path(GPUFERRY_CUPTI_INCLUDE_DIR cupti.h NO_DEFAULT_PATH
          HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${extras})
if(GPUFERRY_CUPTI_INCLUDE_DIR)
  target_include_directories(cupti_abi_test SYSTEM PRIVATE ${GPUFERRY_CUPTI_INCLUDE_DIR}
                             ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_compile_definitions(cupti_abi_test PRIVATE HAS_CUPTI_HEADER)
endif()
