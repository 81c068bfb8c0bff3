gpuferry_library(gpuferry_compat
  SOURCES bandwidth_test_flags.cc bandwidth_test_output.cc import.cc import_bandwidth_test.cc
          import_nvbandwidth.cc
  DEPS gpuferry_model)
