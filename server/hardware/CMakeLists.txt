gpuferry_library(gpuferry_hardware
  SOURCES diagnosis.cc host_lock.cc linux_host.cc nvml.cc real_machine.cc
  DEPS gpuferry_gpu gpuferry_system gpuferry_worker_proto ${CMAKE_DL_LIBS})
