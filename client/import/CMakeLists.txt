gpuferry_library(gpuferry_import SOURCES import.cc import_bandwidth_test.cc import_nvbandwidth.cc
  DEPS gpuferry_model)
