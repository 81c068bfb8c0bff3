file(GLOB sources CONFIGURE_DEPENDS *.cc)
gpuferry_library(gpuferry_diagnose SOURCES ${sources} DEPS gpuferry_model)
target_include_directories(gpuferry_diagnose SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(gpuferry_diagnose PRIVATE
  absl::demangle_internal absl::flat_hash_map SQLite::SQLite3 ZLIB::ZLIB)
if(GPUFERRY_SANITIZE)
  # RapidJSON 1.1.0 adds to a null pointer to learn that its stack is not allocated yet.
  set_source_files_properties(read_chrome_trace.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=pointer-overflow)
endif()
