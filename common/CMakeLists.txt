add_subdirectory(base)
add_subdirectory(flags)
add_subdirectory(model)
