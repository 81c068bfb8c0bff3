set(generated ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB_RECURSE all_protos CONFIGURE_DEPENDS *.proto)
add_custom_target(generated)

# gpuferry_proto(NAME KIND cpp|grpc PROTOS path-without-extension... DEPS target...)
function(gpuferry_proto name)
  cmake_parse_arguments(ARG "" "KIND" "PROTOS;DEPS" ${ARGN})
  set(suffix pb)
  set(plugin "")
  if(ARG_KIND STREQUAL "grpc")
    set(suffix grpc.pb)
    set(plugin --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  endif()
  set(sources "")
  foreach(proto ${ARG_PROTOS})
    add_custom_command(
      OUTPUT ${generated}/${proto}.${suffix}.cc ${generated}/${proto}.${suffix}.h
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${plugin}
              --${ARG_KIND}_out=${generated} ${CMAKE_CURRENT_SOURCE_DIR}/${proto}.proto
      DEPENDS ${all_protos} VERBATIM)
    list(APPEND sources ${generated}/${proto}.${suffix}.cc)
  endforeach()
  add_custom_target(${name}_sources DEPENDS ${sources})
  add_dependencies(generated ${name}_sources)
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} ${name}_sources)
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(${name} PUBLIC ${ARG_DEPS})
  gpuferry_optimise_lightly(${name})
  if(GPUFERRY_SANITIZE MATCHES "fuzzer")
    # Paths through generated code are not worth a fuzzer's search.
    target_compile_options(${name} PRIVATE -O0 -fno-sanitize=fuzzer-no-link)
  endif()
endfunction()

gpuferry_proto(gpuferry_proto KIND cpp DEPS protobuf::libprotobuf
  PROTOS gpuferry/v1/terms gpuferry/v1/profile gpuferry/v1/spec gpuferry/v1/measurement
         gpuferry/v1/environment gpuferry/v1/health gpuferry/v1/traffic
         gpuferry/v1/error gpuferry/v1/check gpuferry/v1/comparison gpuferry/v1/run
         gpuferry/v1/service gpuferry/v1/fleet gpuferry/stored/v1/format1
         gpuferry/stored/v1/gpu_record)
gpuferry_proto(gpuferry_grpc KIND grpc PROTOS gpuferry/v1/service DEPS gpuferry_proto gRPC::grpc++)
gpuferry_proto(gpuferry_health_proto KIND cpp PROTOS grpc/health/v1/health DEPS protobuf::libprotobuf)
gpuferry_proto(gpuferry_worker_proto KIND cpp PROTOS gpuferry/worker/v1/worker DEPS gpuferry_proto)
