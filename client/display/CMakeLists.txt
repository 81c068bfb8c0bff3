gpuferry_library(gpuferry_display SOURCES chart.cc grid.cc progress.cc terminal.cc DEPS gpuferry_base)
