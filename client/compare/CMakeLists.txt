gpuferry_library(gpuferry_compare SOURCES compare.cc drift.cc evidence.cc fleet.cc saved_runs.cc
  DEPS gpuferry_views)
