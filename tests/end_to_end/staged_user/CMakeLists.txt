# A user's project, as docs/accelerate.md describes it.
cmake_minimum_required(VERSION 3.22)
project(app LANGUAGES C CXX CUDA)
find_package(gpuferry 0.1 REQUIRED)
add_executable(in_c in_c.c)
target_link_libraries(in_c PRIVATE gpuferry::staged)
add_executable(in_cpp in_cpp.cu)
target_link_libraries(in_cpp PRIVATE gpuferry::staged)
