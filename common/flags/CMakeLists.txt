gpuferry_library(gpuferry_flags SOURCES command_line.cc manual.cc settings.cc DEPS gpuferry_base)
target_link_libraries(gpuferry_flags PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
