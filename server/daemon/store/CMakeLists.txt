gpuferry_library(gpuferry_store SOURCES checks.cc database.cc schema.cc store.cc summaries.cc DEPS gpuferry_model gpuferry_worker_proto)
target_link_libraries(gpuferry_store PRIVATE $<IF:$<TARGET_EXISTS:SQLite3::SQLite3>,SQLite3::SQLite3,SQLite::SQLite3>)
