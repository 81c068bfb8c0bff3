gpuferry_library(gpuferry_base SOURCES base/*.cc
  DEPS absl::cleanup absl::cord absl::status absl::statusor absl::strings absl::time fmt::fmt
       Threads::Threads)
target_link_libraries(gpuferry_base PRIVATE Iconv::Iconv PkgConfig::utf8proc)
target_compile_definitions(gpuferry_base PRIVATE GPUFERRY_VERSION="${PROJECT_VERSION}")

gpuferry_library(gpuferry_flags SOURCES flags/*.cc DEPS gpuferry_base)
target_link_libraries(gpuferry_flags PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)

gpuferry_library(gpuferry_model SOURCES model/*.cc DEPS gpuferry_base gpuferry_proto)

gpuferry_library(gpuferry_saved SOURCES saved/*.cc DEPS gpuferry_model)

gpuferry_library(gpuferry_connect SOURCES connect/*.cc DEPS gpuferry_grpc gpuferry_model)
target_link_libraries(gpuferry_connect PRIVATE OpenSSL::Crypto)
gpuferry_embed(gpuferry_connect ${PROJECT_SOURCE_DIR}/python/gpuferry/ssh_options.txt)
gpuferry_embed(gpuferry_connect ${PROJECT_SOURCE_DIR}/python/gpuferry/setup.sh)

gpuferry_library(gpuferry_compare SOURCES analysis/compare/*.cc DEPS gpuferry_model)
gpuferry_library(gpuferry_health SOURCES analysis/health/*.cc DEPS gpuferry_compare)
gpuferry_library(gpuferry_fleet SOURCES analysis/fleet/*.cc DEPS gpuferry_compare gpuferry_saved)
gpuferry_library(gpuferry_import SOURCES analysis/import/*.cc DEPS gpuferry_model)

gpuferry_library(gpuferry_trace SOURCES analysis/trace/*.cc DEPS gpuferry_model)
target_include_directories(gpuferry_trace SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(gpuferry_trace PRIVATE
  absl::demangle_internal absl::flat_hash_map SQLite::SQLite3 ZLIB::ZLIB)
# In a larger unit, GCC inlines less of the parser.
set_property(SOURCE analysis/trace/read_chrome_trace.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
if(GPUFERRY_SANITIZE)
  # RapidJSON 1.1.0 adds to a null pointer to learn that its stack is not allocated yet.
  target_compile_options(gpuferry_trace PRIVATE -fno-sanitize=pointer-overflow)
endif()

gpuferry_library(gpuferry_output SOURCES output/*/*.cc DEPS gpuferry_fleet gpuferry_import)
gpuferry_experiment_table(gpuferry_output gpuferry::output View lib/output/experiments/view.h)
gpuferry_embed(gpuferry_output ${CMAKE_CURRENT_SOURCE_DIR}/output/html/style.css)

gpuferry_optimise_lightly(gpuferry_base gpuferry_flags gpuferry_model gpuferry_saved gpuferry_connect
  gpuferry_compare gpuferry_health gpuferry_fleet gpuferry_import gpuferry_output)
