file(GLOB sources CONFIGURE_DEPENDS *.cc)
gpuferry_library(gpuferry_compare SOURCES ${sources} DEPS gpuferry_views)
target_include_directories(gpuferry_compare SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(gpuferry_compare PRIVATE absl::flat_hash_map)
