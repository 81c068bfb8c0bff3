foreach(folder harness workloads core copies pipelines steps)
  add_subdirectory(${folder})
endforeach()

# Each experiment is the folder of its name, and needs no entry here.
list(TRANSFORM GPUFERRY_EXPERIMENTS APPEND "/*.cc" OUTPUT_VARIABLE patterns)
file(GLOB sources CONFIGURE_DEPENDS ${patterns})
gpuferry_library(gpuferry_experiments SOURCES registry.cc ${sources}
  DEPS gpuferry_copies gpuferry_steps)
gpuferry_experiment_table(gpuferry_experiments Experiment server/experiments/registry.h)
