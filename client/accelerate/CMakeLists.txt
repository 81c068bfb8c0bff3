gpuferry_library(gpuferry_accelerate
  SOURCES summary.cc supervise.cc ${PROJECT_SOURCE_DIR}/preload/accelerator/tally.cc
  DEPS gpuferry_display)
target_compile_definitions(gpuferry_accelerate INTERFACE GPUFERRY_HAS_ACCELERATOR)
