# Language level, warnings, sanitizers, and the faster tools where they are installed.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Designated initializers leave fields at their defaults on purpose.
set(GPUFERRY_WARNINGS -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                      -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside std::string's operator+ that cannot happen.
  list(APPEND GPUFERRY_WARNINGS -Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # In a unity build, GCC takes every source file for a header.
  list(APPEND GPUFERRY_WARNINGS -Wno-subobject-linkage)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  # Clang 18 changed the mangling of some templates that Abseil's library exports.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fclang-abi-compat=17>)
endif()
if(GPUFERRY_WERROR)
  list(APPEND GPUFERRY_WARNINGS -Werror)
endif()

if(GPUFERRY_SANITIZE)
  # NDEBUG stays: the system's gRPC and Abseil were built with it, and their ABI depends on it.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -DNDEBUG")
  if(GPUFERRY_SANITIZE MATCHES "fuzzer")
    string(APPEND CMAKE_CXX_FLAGS_RELEASE " -O1")
  endif()
  add_compile_options(-fsanitize=${GPUFERRY_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${GPUFERRY_SANITIZE})
  if(GPUFERRY_SANITIZE STREQUAL "thread")
    # Protobuf's headers change its layout when they see TSan, and its library was built without.
    add_compile_options(-U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
  endif()
endif()

find_program(GPUFERRY_CCACHE ccache)
if(GPUFERRY_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${GPUFERRY_CCACHE})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold GPUFERRY_HAS_MOLD)
if(GPUFERRY_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Each library that is named but unused would add to every command's start-up time.
  add_link_options(-Wl,--as-needed)
endif()
