gpuferry_library(gpuferry_commands SOURCES commands/*.cc programs/recording.cc
  DEPS gpuferry_connect gpuferry_flags gpuferry_output gpuferry_trace)
if(GPUFERRY_HAS_ACCELERATOR)
  gpuferry_sources(gpuferry_commands programs/accelerator_summary.cc programs/supervise.cc
                   ${PROJECT_SOURCE_DIR}/preload/accelerator/tally.cc)
  target_compile_definitions(gpuferry_commands PRIVATE GPUFERRY_HAS_ACCELERATOR)
endif()
gpuferry_optimise_lightly(gpuferry_commands)
gpuferry_program(gpuferry SOURCES main.cc DEPS gpuferry_commands)
add_custom_command(TARGET gpuferry POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink gpuferry $<TARGET_FILE_DIR:gpuferry>/bandwidthTest)

if(GPUFERRY_SERVER)
  gpuferry_program(gpuferry-kubernetes SOURCES kubernetes/*.cc
    DEPS gpuferry_connect gpuferry_flags httplib nlohmann_json::nlohmann_json spdlog::spdlog)
  gpuferry_optimise_lightly(gpuferry-kubernetes)
endif()
