foreach(folder connect display compare render report import bandwidth_test commands)
  add_subdirectory(${folder})
endforeach()
