gpuferry_library(gpuferry_render
  SOURCES baseline.cc comparisons.cc history.cc lists.cc plot.cc run_text.cc timelines.cc
  DEPS gpuferry_compare)
