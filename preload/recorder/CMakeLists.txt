# It is loaded into other people's programs, so it brings its own C++ runtime, exports little,
# and uses no sanitizer.
add_library(gpuferry-recorder MODULE cupti_library.cc events.cc recorder.cc)
gpuferry_configure(gpuferry-recorder)
set_target_properties(gpuferry-recorder PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuferry)
target_compile_options(gpuferry-recorder PRIVATE -fno-sanitize=all)
target_link_options(gpuferry-recorder PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,-z,nodelete -Wl,--gc-sections)
target_link_libraries(gpuferry-recorder PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(gpuferry gpuferry-recorder)
