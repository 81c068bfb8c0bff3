foreach(folder host gpu machine experiments ipc worker daemon)
  add_subdirectory(${folder})
endforeach()
