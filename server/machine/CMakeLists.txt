gpuferry_library(gpuferry_machine SOURCES diagnosis.cc inventory.cc machine.cc occupancy.cc
  DEPS gpuferry_gpu gpuferry_worker_host gpuferry_worker_proto)
