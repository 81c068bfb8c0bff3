# Every target can see every header. scripts/check_includes.py keeps the folders in layers.

function(gpuferry_configure target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${GPUFERRY_WARNINGS}>)
endfunction()

# Most of a small file's compile time goes on the headers of protobuf and Abseil. So a target's
# files in one folder are compiled as one unit, and their private names have to differ.
function(gpuferry_sources target)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "EXECUTABLE")
    list(FILTER sources EXCLUDE REGEX "/main[.]cc$")
  endif()
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${GPUFERRY_UNITY} UNITY_BUILD_MODE GROUP)
  list(FILTER sources INCLUDE REGEX "[.]cc$")
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
  endforeach()
  gpuferry_configure(${target})
endfunction()

# gpuferry_library(NAME SOURCES pattern... [DEPS target...]): it leaves out any main.cc.
function(gpuferry_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_library(${name} STATIC)
  gpuferry_sources(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_DEPS})
endfunction()

# gpuferry_program(NAME SOURCES pattern... [DEPS target...])
function(gpuferry_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name})
  gpuferry_sources(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_DEPS})
endfunction()

# For code that is neither measured nor a bottleneck, where -O2 would only slow the build.
function(gpuferry_optimise_lightly)
  if(CMAKE_BUILD_TYPE STREQUAL "Release" AND NOT GPUFERRY_SANITIZE)
    foreach(target ${ARGN})
      target_compile_options(${target} PRIVATE -O1)
    endforeach()
  endif()
endfunction()

# gpuferry_embed(TARGET FILE): TARGET can include "<the file's name>.inc" as a string literal.
function(gpuferry_embed target path)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"text(@text@)text\"\n" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
