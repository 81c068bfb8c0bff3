# Every target can see every header. scripts/check_includes.py keeps the folders in layers.

function(gpuferry_configure target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:${GPUFERRY_WARNINGS}>)
endfunction()

# gpuferry_library(NAME SOURCES file... [DEPS target...])
function(gpuferry_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC ${ARG_DEPS})
  gpuferry_configure(${name})
endfunction()

# gpuferry_program(NAME SOURCES file... [DEPS target...])
function(gpuferry_program name)
  cmake_parse_arguments(ARG "" "" "SOURCES;DEPS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE ${ARG_DEPS})
  gpuferry_configure(${name})
endfunction()
