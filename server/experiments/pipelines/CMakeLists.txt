gpuferry_library(gpuferry_pipelines SOURCES contest.cc model.cc pipeline.cc sketches.cc strategies.cc
  DEPS gpuferry_experiment_core gpuferry_workloads)
