gpuferry_library(gpuferry_model SOURCES cases.cc checks.cc json.cc labels.cc names.cc recipes.cc run.cc spec_file.cc
  DEPS gpuferry_base gpuferry_proto)
