foreach(folder connect compare render report compat commands)
  add_subdirectory(${folder})
endforeach()
