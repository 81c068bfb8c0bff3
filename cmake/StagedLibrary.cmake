# libgpuferry_staged.so: kernels/staged, as it is installed for Python and for find_package.
#
# It is loaded into other people's programs, beside any version of CUDA. So it hides its own CUDA and
# C++ runtimes, uses no sanitizer, and is never unloaded under its threads.

set(staged ${PROJECT_SOURCE_DIR}/kernels/staged)
get_target_property(sources gpuferry_staged SOURCES)
list(TRANSFORM sources PREPEND ${staged}/)
add_library(gpuferry_staged_objects OBJECT ${sources})
set_target_properties(gpuferry_staged_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(gpuferry_staged_objects PRIVATE ${GPUFERRY_WARNINGS} -fno-sanitize=all)
target_include_directories(gpuferry_staged_objects SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})

add_library(gpuferry_staged_shared SHARED $<TARGET_OBJECTS:gpuferry_staged_objects>)
set_target_properties(gpuferry_staged_shared PROPERTIES
  OUTPUT_NAME gpuferry_staged EXPORT_NAME staged SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  PUBLIC_HEADER "${staged}/gpuferry_staged.h;${staged}/staged_copier.h"
  LINK_DEPENDS ${staged}/exports.map)
target_link_options(gpuferry_staged_shared PRIVATE -fno-sanitize=all -static-libstdc++ -static-libgcc
  -Wl,--version-script=${staged}/exports.map -Wl,-z,nodelete -Wl,--gc-sections)
target_link_libraries(gpuferry_staged_shared PRIVATE ${GPUFERRY_CUDART} Threads::Threads ${CMAKE_DL_LIBS} rt)
add_dependencies(programs gpuferry_staged_shared)
