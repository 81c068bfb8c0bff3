foreach(folder host gpu experiments ipc worker daemon)
  add_subdirectory(${folder})
endforeach()
