find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

# Tests spend their time in the code under test, and compile twice as fast without optimisation.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)

# gpuferry_test(NAME SOURCES file... DEPS target...)
#
# Suites whose names end in SlowTier run as a second test, NAME_slow, which has the label "slow".
function(gpuferry_test name)
  gpuferry_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_filter=-*SlowTier.*)
  add_test(NAME ${name}_slow COMMAND ${name} --gtest_filter=*SlowTier.*)
  set_tests_properties(${name} ${name}_slow PROPERTIES TIMEOUT 900 ENVIRONMENT "RC_PARAMS=seed=1")
  set_tests_properties(${name}_slow PROPERTIES LABELS slow)
endfunction()

gpuferry_library(gpuferry_test_support SOURCES support/scratch_folder.cc DEPS gpuferry_base)
gpuferry_test(common_test SOURCES lib/alike_test.cc lib/errors_test.cc lib/settings_test.cc lib/text_parsers_test.cc
  DEPS gpuferry_flags gpuferry_model rapidcheck)
gpuferry_test(connection_test SOURCES lib/connection_test.cc
  DEPS gpuferry_connect gpuferry_test_support)
if(GPUFERRY_SANITIZE STREQUAL "thread")
  # The system's gRPC is not built for TSan, which would report its synchronisation as races.
  set_tests_properties(connection_test connection_test_slow PROPERTIES DISABLED ON)
endif()
gpuferry_test(client_test
  SOURCES lib/bandwidth_test_test.cc lib/input_files_test.cc
          lib/prices_test.cc lib/retry_test.cc
  DEPS gpuferry_output gpuferry_connect rapidcheck)
if(NOT GPUFERRY_SERVER)
  return()
endif()

gpuferry_library(gpuferry_simulated SOURCES support/simulated.cc
  DEPS gpuferry_job gpuferry_runs gpuferry_simulator GTest::gmock)
if(NOT GPUFERRY_NVML_INCLUDE_DIR)
  message(FATAL_ERROR "The tests need nvml.h, which scripts/test.sh fetches")
endif()
add_library(fake_nvml MODULE support/fake_nvml.cc)
gpuferry_configure(fake_nvml)
target_include_directories(fake_nvml SYSTEM PRIVATE ${GPUFERRY_NVML_INCLUDE_DIR})

gpuferry_test(gpu_test SOURCES gpu/contract_test.cc gpu/kernels_test.cc gpu/rig.cc
  DEPS gpuferry_cuda gpuferry_real_machine gpuferry_simulator gpuferry_experiments)
if(GPUFERRY_HAS_CUDA)
  # The fake defines every function of the runtime and every launcher that the back end calls, so
  # the linker takes none from the real libraries.
  gpuferry_test(cuda_back_end_test
    SOURCES gpu/cuda_back_end_test.cc support/fake_cuda.cc support/fake_launchers.cc
    DEPS gpuferry_cuda gpuferry_real_machine gpuferry_simulated gpuferry_test_support)

  # libgpuferry_staged on the fake, for Python. By its soname, it is also the driver that it loads.
  add_library(fake_staged SHARED support/fake_cuda.cc support/fake_driver.cc)
  gpuferry_configure(fake_staged)
  set_target_properties(fake_staged PROPERTIES NO_SONAME ON)
  target_compile_options(fake_staged PRIVATE -fno-sanitize=all)
  target_link_options(fake_staged PRIVATE -fno-sanitize=all -Wl,-soname,libcuda.so.1 -Wl,--no-undefined)
  target_link_libraries(fake_staged PRIVATE gpuferry_staged_objects Threads::Threads ${CMAKE_DL_LIBS})
endif()
gpuferry_test(compare_test SOURCES lib/compare_test.cc DEPS gpuferry_fleet gpuferry_simulated)
gpuferry_test(fleet_test SOURCES lib/fleet_change_test.cc lib/fleet_test.cc support/fleets.cc
  DEPS gpuferry_output gpuferry_simulated)
gpuferry_test(render_test SOURCES lib/render_test.cc DEPS gpuferry_commands gpuferry_simulated)
gpuferry_test(experiments_test
  SOURCES server/admission_test.cc server/bench_test.cc server/findings_test.cc
          server/harness_test.cc server/past_test.cc server/verdict_test.cc support/golden.cc
  DEPS gpuferry_simulated rapidcheck)
set_source_files_properties(support/golden.cc PROPERTIES
  COMPILE_DEFINITIONS GOLDEN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/server/golden")
gpuferry_test(runs_test
  SOURCES server/access_test.cc server/event_stream_test.cc
          lib/health_test.cc server/rescue_test.cc
          server/run_ages_test.cc server/run_queue_test.cc server/runs_test.cc
          server/schedule_test.cc server/store_test.cc server/supervisor_test.cc
          server/traffic_test.cc support/fake_worker.cc
  DEPS gpuferry_metrics gpuferry_rpc gpuferry_simulated gpuferry_test_support rapidcheck)
gpuferry_test(host_test
  SOURCES server/host_test.cc server/inventory_test.cc server/pci_test.cc
          server/real_machine_test.cc server/traffic_meter_test.cc ../kernels/staged/stream_copy.cc
          ../server/worker/denied_files/denied_files.cc
  DEPS gpuferry_real_machine gpuferry_simulated gpuferry_test_support rapidcheck)
target_compile_definitions(runs_test PRIVATE WORKER="$<TARGET_FILE:gpuferry-worker>")
target_compile_definitions(host_test PRIVATE FAKE_NVML="$<TARGET_FILE:fake_nvml>")
add_dependencies(runs_test gpuferry-worker)
add_dependencies(host_test fake_nvml)

# These are loaded before a sanitizer's runtime, so they cannot use one.
foreach(preloaded kill_at_rename kill_at_write shifted_clock)
  add_library(${preloaded} MODULE support/${preloaded}.cc)
  gpuferry_configure(${preloaded})
  target_compile_options(${preloaded} PRIVATE -fno-sanitize=all)
  target_link_options(${preloaded} PRIVATE -fno-sanitize=all)
  target_link_libraries(${preloaded} PRIVATE ${CMAKE_DL_LIBS})
endforeach()

if(GPUFERRY_HAS_CUDA AND GPUFERRY_HAS_ACCELERATOR)
  add_subdirectory(accelerator)
endif()
add_subdirectory(fuzz)
add_subdirectory(recorder)

gpuferry_program(read_values SOURCES support/read_values.cc DEPS gpuferry_connect)
set_target_properties(read_values PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
