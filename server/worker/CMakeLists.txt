gpuferry_library(gpuferry_job SOURCES gpu_turn.cc job.cc job_channel.cc neighbour_watch.cc
  DEPS gpuferry_experiments gpuferry_machine)
gpuferry_program(gpuferry-worker SOURCES main.cc
  DEPS gpuferry_ipc gpuferry_job gpuferry_cuda gpuferry_real_machine gpuferry_simulator)
