gpuferry_library(gpuferry_store SOURCES store/*.cc DEPS gpuferry_health gpuferry_worker_proto)
target_link_libraries(gpuferry_store PRIVATE spdlog::spdlog ZLIB::ZLIB
  $<IF:$<TARGET_EXISTS:SQLite3::SQLite3>,SQLite3::SQLite3,SQLite::SQLite3>)

gpuferry_library(gpuferry_runs SOURCES runs/*.cc
  DEPS gpuferry_experiments gpuferry_host gpuferry_ipc gpuferry_store spdlog::spdlog)

gpuferry_library(gpuferry_traffic SOURCES traffic/*.cc DEPS gpuferry_runs)

gpuferry_library(gpuferry_metrics SOURCES metrics/*.cc
  DEPS gpuferry_runs PkgConfig::prometheus PkgConfig::libevent)

gpuferry_library(gpuferry_rpc SOURCES rpc/*.cc
  DEPS gpuferry_grpc gpuferry_health_proto gpuferry_traffic gRPC::grpc++_reflection)
target_link_libraries(gpuferry_rpc PRIVATE OpenSSL::SSL OpenSSL::Crypto)

gpuferry_program(gpuferryd SOURCES *.cc
  DEPS gpuferry_flags gpuferry_metrics gpuferry_rpc gpuferry_simulation)
gpuferry_optimise_lightly(gpuferry_store gpuferry_runs gpuferry_traffic gpuferry_metrics gpuferry_rpc
  gpuferryd)
