gpuferry_library(gpuferry_base
  SOURCES address.cc clock.cc file_lock.cc files.cc output_file.cc process.cc sockets.cc
          state_folder.cc status.cc temporary.cc text.cc threads.cc units.cc version.cc
  DEPS absl::cleanup absl::cord absl::status absl::statusor absl::strings absl::time fmt::fmt
       Threads::Threads)
target_link_libraries(gpuferry_base PRIVATE ICU::uc)
set_property(SOURCE version.cc PROPERTY COMPILE_DEFINITIONS GPUFERRY_VERSION="${PROJECT_VERSION}")
