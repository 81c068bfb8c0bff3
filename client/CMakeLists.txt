foreach(folder connect display experiments compare render report formats import bandwidth_test
               commands)
  add_subdirectory(${folder})
endforeach()
