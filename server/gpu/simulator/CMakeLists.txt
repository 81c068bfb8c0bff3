gpuferry_library(gpuferry_simulation SOURCES config.cc DEPS gpuferry_base)
gpuferry_library(gpuferry_simulator
  SOURCES sim_files.cc sim_gpu.cc sim_host.cc sim_machine.cc sim_memory.cc sim_scheduler.cc
  DEPS gpuferry_simulation gpuferry_machine)
