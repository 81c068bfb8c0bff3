foreach(folder system gpu simulator hardware workloads measure findings experiments worker store
               runs metrics rpc daemon)
  add_subdirectory(${folder})
endforeach()
