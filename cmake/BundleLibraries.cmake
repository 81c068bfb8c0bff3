# Run while installing: copies the shared libraries that `programs` need, with their notices.
#
# The C and C++ runtimes stay the host's. Debian's libstdc++ would need a newer glibc than Ubuntu
# 22.04 has, and the NVIDIA driver needs the host's own.

file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
set(prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
file(MAKE_DIRECTORY "${prefix}/lib/gpuferry" "${prefix}/share/doc/gpuferry/licenses")

set(packages libcli11-dev rapidjson-dev)
foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  file(COPY_FILE "${library}" "${prefix}/lib/gpuferry/${name}")
  execute_process(COMMAND dpkg-query --search "*-linux-gnu/${name}" OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  list(APPEND packages ${package})
endforeach()
foreach(package ${packages})
  if(EXISTS /usr/share/doc/${package}/copyright)
    file(COPY_FILE /usr/share/doc/${package}/copyright
         "${prefix}/share/doc/gpuferry/licenses/${package}")
  endif()
endforeach()
