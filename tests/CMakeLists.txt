find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# Tests spend their time in the code under test, and compile twice as fast without optimisation.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

# gpuferry_test(NAME SOURCES file... DEPS target...)
function(gpuferry_test name)
  gpuferry_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "RC_PARAMS=seed=1")
endfunction()

if(GPUFERRY_SERVER)
  gpuferry_test(gpu_test SOURCES gpu/contract_test.cc gpu/kernels_test.cc gpu/rig.cc
    DEPS gpuferry_cuda gpuferry_hardware gpuferry_simulator gpuferry_workloads)
endif()
