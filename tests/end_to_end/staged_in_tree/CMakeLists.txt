# A user's project, which builds the copier from its sources.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES CXX CUDA)
add_subdirectory(${GPUFERRY}/kernels/staged staged)
add_executable(app app.cc)
target_link_libraries(app PRIVATE gpuferry::staged)
