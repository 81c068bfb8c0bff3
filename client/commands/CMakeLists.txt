gpuferry_library(gpuferry_commands
  SOURCES analysis.cc bandwidth_test.cc context.cc fleet.cc fleet_calls.cc live_run.cc machine.cc
          root.cc run.cc runs.cc spec_flags.cc stored_checks.cc
  DEPS gpuferry_bandwidth_test gpuferry_connect gpuferry_flags gpuferry_formats gpuferry_import
       gpuferry_report)
gpuferry_program(gpuferry SOURCES main.cc DEPS gpuferry_commands)
add_custom_command(TARGET gpuferry POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink gpuferry $<TARGET_FILE_DIR:gpuferry>/bandwidthTest)
