file(GLOB sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main[.]cc$")
gpuferry_library(gpuferry_commands SOURCES ${sources}
  DEPS gpuferry_bandwidth_test gpuferry_connect gpuferry_diagnose gpuferry_flags gpuferry_formats
       gpuferry_import gpuferry_report)
gpuferry_program(gpuferry SOURCES main.cc DEPS gpuferry_commands)
add_custom_command(TARGET gpuferry POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink gpuferry $<TARGET_FILE_DIR:gpuferry>/bandwidthTest)
