gpuferry_library(gpuferry_host SOURCES host_facts.cc system_files.cc DEPS gpuferry_base)

# The parts that only the worker links.
gpuferry_library(gpuferry_worker_host
  SOURCES cpu_load.cc host_lock.cc host_topology.cc pci.cc thread_pool.cc
  DEPS gpuferry_host gpuferry_model)
target_link_libraries(gpuferry_worker_host PRIVATE ${HWLOC_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(gpuferry_worker_host SYSTEM PRIVATE ${HWLOC_INCLUDE_DIR})
if(GPUFERRY_NVML_INCLUDE_DIR)
  target_sources(gpuferry_worker_host PRIVATE nvml.cc)
  target_include_directories(gpuferry_worker_host SYSTEM PRIVATE ${GPUFERRY_NVML_INCLUDE_DIR})
else()
  target_sources(gpuferry_worker_host PRIVATE no_nvml.cc)
endif()
