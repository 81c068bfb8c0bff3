gpuferry_library(gpuferry_runs SOURCES admission.cc event_log.cc run_queue.cc schedule.cc supervisor.cc
  DEPS gpuferry_ipc gpuferry_experiments gpuferry_host gpuferry_store spdlog::spdlog)
