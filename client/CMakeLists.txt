foreach(folder connect display experiments compare render report formats import bandwidth_test
               diagnose commands)
  add_subdirectory(${folder})
endforeach()
if(GPUFERRY_HAS_ACCELERATOR)
  add_subdirectory(accelerate)
  target_link_libraries(gpuferry_commands PRIVATE gpuferry_accelerate)
endif()
