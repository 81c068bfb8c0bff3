gpuferry_library(gpuferry_store SOURCES database.cc schema.cc store.cc summaries.cc DEPS gpuferry_model)
target_link_libraries(gpuferry_store PRIVATE SQLite::SQLite3)
