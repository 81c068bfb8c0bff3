gpuferry_library(gpuferry_store
  SOURCES bad_spells.cc checks.cc database.cc history_file.cc history_mark.cc raw_rows.cc record.cc
          rescue.cc rescue_swap.cc reserve.cc retention.cc schema.cc store.cc summaries.cc
  DEPS gpuferry_model gpuferry_worker_proto)
target_link_libraries(gpuferry_store PRIVATE spdlog::spdlog ZLIB::ZLIB
  $<IF:$<TARGET_EXISTS:SQLite3::SQLite3>,SQLite3::SQLite3,SQLite::SQLite3>)
