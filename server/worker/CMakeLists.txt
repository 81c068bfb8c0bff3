gpuferry_library(gpuferry_job SOURCES job.cc neighbour_watch.cc DEPS gpuferry_experiments gpuferry_machine)
gpuferry_program(gpuferry-worker SOURCES main.cc
  DEPS gpuferry_ipc gpuferry_job gpuferry_cuda gpuferry_real_machine gpuferry_simulator)
