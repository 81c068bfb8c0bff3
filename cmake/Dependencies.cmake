# Finds the libraries. scripts/lib/packages.sh names the packages that provide them.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# RapidJSON is only headers, and its releases name their package file's variables differently.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)

# Current protobuf releases need their own package file; Debian's 3.21 has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)

if(GPUFERRY_SERVER)
  find_package(spdlog CONFIG REQUIRED)

  # hwloc's pkg-config file from conda-forge needs libxml2's development package.
  find_path(HWLOC_INCLUDE_DIR hwloc.h REQUIRED)
  find_library(HWLOC_LIBRARY hwloc REQUIRED)

  # Debian's CMake file for prometheus-cpp asks for the headers of its private dependencies.
  pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  pkg_check_modules(libevent REQUIRED IMPORTED_TARGET libevent_core libevent_extra)

  find_package(nlohmann_json CONFIG REQUIRED)
  # Debian compiles cpp-httplib into a library. Elsewhere it is one header.
  add_library(httplib INTERFACE)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET cpp-httplib)
  if(httplib_FOUND)
    target_link_libraries(httplib INTERFACE PkgConfig::httplib)
  else()
    find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
    target_include_directories(httplib SYSTEM INTERFACE ${HTTPLIB_INCLUDE_DIR})
    target_compile_definitions(httplib INTERFACE CPPHTTPLIB_OPENSSL_SUPPORT)
  endif()
  target_link_libraries(httplib INTERFACE OpenSSL::SSL OpenSSL::Crypto)
endif()
