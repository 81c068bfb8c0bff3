# The programs are linked to the fake driver, and get it only if its folder is on LD_LIBRARY_PATH.
# Otherwise they get the real one. Each has a twin under TSan, and no other sanitizer.
function(accelerator_tests folder sanitizer library)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  add_library(fake_driver_${folder} SHARED fake_copies.cc fake_memory.cc fake_streams.cc)
  add_executable(random_program_${folder} random_program.cc)
  add_executable(accelerator_test_${folder}
    copies_test.cc faults_test.cc loader_test.cc memcpy_test.cc order_test.cc rig.cc
    staging_test.cc ${GPUFERRY_STAGING_SOURCES} ${PROJECT_SOURCE_DIR}/preload/accelerator/tally.cc
    ${PROJECT_SOURCE_DIR}/preload/accelerator/cpu_share.cc)
  foreach(name fake_driver random_program accelerator_test)
    set(target ${name}_${folder})
    gpuferry_configure(${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} NO_SONAME ON
      RUNTIME_OUTPUT_DIRECTORY ${out} LIBRARY_OUTPUT_DIRECTORY ${out})
    target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
    target_compile_options(${target} PRIVATE -fno-builtin -fno-sanitize=all ${sanitizer})
    target_link_options(${target} PRIVATE -fno-sanitize=all ${sanitizer})
    target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  endforeach()
  target_link_options(fake_driver_${folder} PRIVATE -Wl,-soname,libcuda.so.1,-Bsymbolic-functions)
  file(MAKE_DIRECTORY ${out}/driver)
  file(CREATE_LINK ../libfake_driver.so ${out}/driver/libcuda.so.1 SYMBOLIC)
  target_link_libraries(random_program_${folder} PRIVATE fake_driver_${folder})
  target_link_libraries(accelerator_test_${folder} PRIVATE fake_driver_${folder} GTest::gtest)
  add_dependencies(accelerator_test_${folder} ${library})
  add_test(NAME accelerator_test_${folder} COMMAND accelerator_test_${folder})
  set_tests_properties(accelerator_test_${folder} PROPERTIES TIMEOUT 900 ENVIRONMENT
    "LD_LIBRARY_PATH=${out}/driver;TEST_ACCELERATOR=$<TARGET_FILE:${library}>;TSAN_OPTIONS=halt_on_error=1:handle_segv=0:handle_sigbus=0")
endfunction()

accelerator_tests(plain "" gpuferry-accelerator)
gpuferry_accelerator(accelerator_tsan -fsanitize=thread)
accelerator_tests(tsan -fsanitize=thread accelerator_tsan)
set_tests_properties(accelerator_test_tsan PROPERTIES LABELS slow)
target_compile_options(random_program_plain PRIVATE -O2)

gpuferry_test(cpu_share_test
  SOURCES cpu_share_test.cc ${PROJECT_SOURCE_DIR}/preload/accelerator/cpu_share.cc
  DEPS gpuferry_test_support)
