file(GLOB sources CONFIGURE_DEPENDS *.cc)
gpuferry_library(gpuferry_report SOURCES ${sources} DEPS gpuferry_render)

file(READ style.css GPUFERRY_STYLE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css)
file(CONFIGURE OUTPUT report_style.inc CONTENT "R\"css(@GPUFERRY_STYLE@)css\"\n" @ONLY)
target_include_directories(gpuferry_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
