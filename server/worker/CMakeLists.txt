gpuferry_library(gpuferry_ipc SOURCES ipc/*.cc DEPS gpuferry_base gpuferry_worker_proto)
gpuferry_library(gpuferry_job SOURCES *.cc DEPS gpuferry_experiments gpuferry_machine)
gpuferry_program(gpuferry-worker SOURCES main.cc denied_files/*.cc
  DEPS gpuferry_ipc gpuferry_job gpuferry_cuda gpuferry_real_machine gpuferry_simulator)
gpuferry_optimise_lightly(gpuferry_ipc gpuferry_job gpuferry-worker)
