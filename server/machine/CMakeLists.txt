# The daemon links only this part.
gpuferry_library(gpuferry_host SOURCES host/host_facts.cc host/system_files.cc DEPS gpuferry_base)

set(nvml host/no_nvml.cc)
if(GPUFERRY_NVML_INCLUDE_DIR)
  set(nvml host/nvml.cc host/nvml_traffic.cc)
endif()
gpuferry_library(gpuferry_machine
  SOURCES *.cc host/host_lock.cc host/host_topology.cc host/pci.cc host/processes.cc
          host/thread_pool.cc host/traffic_meter.cc ${nvml}
  DEPS gpuferry_gpu gpuferry_host gpuferry_model gpuferry_worker_proto)
target_link_libraries(gpuferry_machine PRIVATE ${HWLOC_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(gpuferry_machine SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
if(GPUFERRY_NVML_INCLUDE_DIR)
  target_include_directories(gpuferry_machine SYSTEM PRIVATE ${GPUFERRY_NVML_INCLUDE_DIR})
endif()
