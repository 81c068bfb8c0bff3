# Each experiment is the file of its name, and needs no entry here.
list(TRANSFORM GPUFERRY_EXPERIMENTS APPEND .cc OUTPUT_VARIABLE views)
gpuferry_library(gpuferry_views
  SOURCES layout.cc main_tables.cc published.cc shared_tables.cc view.cc ${views}
  DEPS gpuferry_display gpuferry_model)
gpuferry_experiment_table(gpuferry_views View client/experiments/view.h)
