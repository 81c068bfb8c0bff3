gpuferry_library(gpuferry_host SOURCES host_facts.cc host_lock.cc numa.cc nvml.cc thread_pool.cc
  DEPS gpuferry_base gpuferry_proto ${CMAKE_DL_LIBS})
