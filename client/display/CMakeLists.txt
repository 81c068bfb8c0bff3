gpuferry_library(gpuferry_display SOURCES grid.cc progress.cc terminal.cc DEPS gpuferry_base)
