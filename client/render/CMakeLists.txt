gpuferry_library(gpuferry_render
  SOURCES charts.cc comparisons.cc csv.cc grid.cc history.cc lists.cc plot.cc progress.cc
          result_tables.cc run_text.cc terminal.cc
  DEPS gpuferry_compare)
