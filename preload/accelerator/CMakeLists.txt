# The part of the staged copier that calls no CUDA.
set(staging copy_threads.cc piece.cc staging_buffers.cc store_chooser.cc stream_copy.cc)
list(TRANSFORM staging PREPEND ${PROJECT_SOURCE_DIR}/kernels/staged/)
set(GPUFERRY_STAGING_SOURCES ${staging} CACHE INTERNAL "")

# It is loaded into every process of other people's programs, so it needs only libc. It is never
# unloaded, and binds all symbols at once, since memcpy may be called from a signal handler.
function(gpuferry_accelerator name sanitizer)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${here}/*.cc)
  add_library(${name} MODULE ${sources} ${GPUFERRY_STAGING_SOURCES})
  gpuferry_configure(${name})
  set_target_properties(${name} PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${here}/exports.map)
  # In any type of build: dlsym needs its tail call.
  target_compile_options(${name} PRIVATE -O2 -ffunction-sections -fno-sanitize=all ${sanitizer})
  set_source_files_properties(${here}/loader.cc ${here}/memcpy.cc PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin;-U_FORTIFY_SOURCE")
  target_link_options(${name} PRIVATE -fno-sanitize=all ${sanitizer} -static-libstdc++ -static-libgcc
    -Wl,--version-script=${here}/exports.map,-Bsymbolic-functions,-z,nodelete,-z,now,--gc-sections)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

gpuferry_accelerator(gpuferry-accelerator "")
set_target_properties(gpuferry-accelerator PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/gpuferry)
add_dependencies(gpuferry gpuferry-accelerator)
