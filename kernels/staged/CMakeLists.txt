# Stands alone: it needs only the CUDA runtime and threads, so another project can add this folder.
add_library(gpuferry_staged STATIC
  copy_threads.cc cuda_driver.cc gpuferry_staged.cc piece.cc staged_copier.cc staging_buffers.cc
  staging_pool.cc store_chooser.cc stream_copy.cc stream_order.cc)
add_library(gpuferry::staged ALIAS gpuferry_staged)
find_package(Threads REQUIRED)
target_compile_features(gpuferry_staged PUBLIC cxx_std_20)
target_compile_options(gpuferry_staged PRIVATE ${GPUFERRY_WARNINGS})
target_include_directories(gpuferry_staged PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(gpuferry_staged SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
find_library(GPUFERRY_CUDART cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} REQUIRED)
target_link_libraries(gpuferry_staged PUBLIC ${GPUFERRY_CUDART} Threads::Threads ${CMAKE_DL_LIBS} rt)
