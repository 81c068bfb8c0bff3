gpuferry_library(gpuferry_steps SOURCES fix_advice.cc step_plan.cc step_player.cc
  DEPS gpuferry_pipelines)
