gpuferry_library(gpuferry_experiment_core
  SOURCES answer.cc curves.cc evidence.cc experiment.cc quality.cc spec_rules.cc
  DEPS gpuferry_harness gpuferry_worker_proto)
