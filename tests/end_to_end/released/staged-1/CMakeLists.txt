# A user's project, as the manual of release 1 describes it.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX CUDA)
add_subdirectory(${GPUFERRY}/kernels/staged staged)
add_executable(app app.cc)
target_link_libraries(app PRIVATE gpuferry::staged)
