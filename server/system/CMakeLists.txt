gpuferry_library(gpuferry_system SOURCES host_facts.cc numa.cc thread_pool.cc DEPS gpuferry_base)
