gpuferry_library(gpuferry_channel SOURCES channel.cc DEPS gpuferry_base gpuferry_worker_proto)
gpuferry_library(gpuferry_job SOURCES job.cc neighbour_watch.cc DEPS gpuferry_experiments gpuferry_worker_proto)
gpuferry_program(gpuferry-worker SOURCES main.cc
  DEPS gpuferry_channel gpuferry_job gpuferry_cuda gpuferry_hardware gpuferry_simulator)
