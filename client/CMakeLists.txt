foreach(folder connect display experiments compare render report formats import bandwidth_test
               diagnose commands)
  add_subdirectory(${folder})
endforeach()
