gpuferry_library(gpuferry_harness SOURCES data_check.cc harness.cc opposing_traffic.cc statistics.cc
  DEPS gpuferry_gpu gpuferry_model)
