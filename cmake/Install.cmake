# What is installed, in four components: client, daemon, service (for the .deb only) and bundle (for
# the tarball only). A plain `cmake --install` gives the first two.

include(GNUInstallDirs)
set(GPUFERRY_DOCS ${CMAKE_INSTALL_DATADIR}/doc/gpuferry)

# The tarball's libraries lie beside its programs. An RPATH, unlike a RUNPATH, also finds the
# libraries that those need.
if(GPUFERRY_SERVER)
  set(programs gpuferry gpuferryd gpuferry-kubernetes gpuferry-worker)
  set_property(TARGET ${programs} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/../lib/gpuferry" ${CMAKE_BUILD_RPATH})
  # Otherwise CMake pads the build's RPATH with empty entries, each of which means the working folder.
  set_property(TARGET ${programs} PROPERTY BUILD_WITH_INSTALL_RPATH ON)
  set_property(TARGET ${programs} APPEND PROPERTY LINK_OPTIONS -Wl,--disable-new-dtags)
endif()

# gpuferry_install(PROGRAM COMPONENT): the program, its manual page and its completion.
function(gpuferry_install program component)
  set(made ${PROJECT_BINARY_DIR}/manuals)
  install(TARGETS ${program} COMPONENT ${component})
  install(CODE "
    file(MAKE_DIRECTORY \"${made}\")
    execute_process(COMMAND \"$<TARGET_FILE:${program}>\" --print-manual COMMAND gzip -9n
                    OUTPUT_FILE \"${made}/${program}.1.gz\" COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND \"$<TARGET_FILE:${program}>\" --print-completion
                    OUTPUT_FILE \"${made}/${program}\" COMMAND_ERROR_IS_FATAL ANY)"
    COMPONENT ${component})
  install(FILES ${made}/${program}.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1
          COMPONENT ${component})
  install(FILES ${made}/${program} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
          COMPONENT ${component})
endfunction()

gpuferry_install(gpuferry client)
install(FILES ${PROJECT_BINARY_DIR}/bin/bandwidthTest TYPE BIN COMPONENT client)
foreach(library gpuferry-accelerator gpuferry-recorder)
  if(TARGET ${library})
    # The client looks for it here, whatever the system calls its library folder.
    install(TARGETS ${library} LIBRARY DESTINATION lib/gpuferry COMPONENT client)
  endif()
endforeach()
install(DIRECTORY proto/gpuferry/v1 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuferry COMPONENT client)
install(FILES CHANGELOG.md CONTRIBUTING.md NOTICE README.md DESTINATION ${GPUFERRY_DOCS} COMPONENT client)
install(DIRECTORY docs DESTINATION ${GPUFERRY_DOCS} COMPONENT client)
if(NOT GPUFERRY_SERVER)
  return()
endif()

gpuferry_install(gpuferryd daemon)
install(TARGETS gpuferry-kubernetes gpuferry-worker COMPONENT daemon)
install(DIRECTORY deploy/grafana deploy/nhc deploy/node-problem-detector deploy/prometheus deploy/slurm
        DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuferry USE_SOURCE_PERMISSIONS COMPONENT daemon)
if(GPUFERRY_HAS_CUDA)
  # The Python package looks for it in lib/, whatever the system calls its library folder.
  install(TARGETS gpuferry_staged_shared EXPORT staged COMPONENT daemon LIBRARY DESTINATION lib
          PUBLIC_HEADER DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuferry/staged COMPONENT daemon
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpuferry/staged)
  install(EXPORT staged NAMESPACE gpuferry:: FILE gpuferryConfig.cmake
          DESTINATION lib/cmake/gpuferry COMPONENT daemon)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(gpuferryConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
  install(FILES ${PROJECT_BINARY_DIR}/gpuferryConfigVersion.cmake DESTINATION lib/cmake/gpuferry
          COMPONENT daemon)
endif()

install(FILES deploy/systemd/gpuferryd.service DESTINATION /lib/systemd/system
        COMPONENT service EXCLUDE_FROM_ALL)
install(FILES deploy/systemd/gpuferryd.toml DESTINATION /etc/gpuferry
        COMPONENT service EXCLUDE_FROM_ALL)

install(FILES LICENSE DESTINATION ${GPUFERRY_DOCS} COMPONENT bundle EXCLUDE_FROM_ALL)
install(DIRECTORY deploy/systemd DESTINATION ${CMAKE_INSTALL_DATADIR}/gpuferry
        COMPONENT bundle EXCLUDE_FROM_ALL)

include(cmake/Packages.cmake)
