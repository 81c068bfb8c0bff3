gpuferry_library(gpuferry_render
  SOURCES charts.cc comparisons.cc csv.cc history.cc lists.cc plot.cc result_tables.cc run_text.cc
  DEPS gpuferry_compare gpuferry_display)
