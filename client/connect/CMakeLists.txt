gpuferry_library(gpuferry_connect
  SOURCES certificates.cc channel.cc connection.cc hosts_file.cc local_daemon.cc login_pacer.cc
          proxy.cc remote_install.cc retry.cc rpc_status.cc ssh.cc ssh_command.cc watchdog.cc
  DEPS gpuferry_grpc gpuferry_model)
target_link_libraries(gpuferry_connect PRIVATE OpenSSL::Crypto)

set(options_file ${PROJECT_SOURCE_DIR}/python/gpuferry/ssh_options.txt)
file(READ ${options_file} GPUFERRY_SSH_OPTIONS)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${options_file})
file(CONFIGURE OUTPUT ssh_options.inc CONTENT "R\"(@GPUFERRY_SSH_OPTIONS@)\"\n" @ONLY)
target_include_directories(gpuferry_connect PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
