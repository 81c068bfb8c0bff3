gpuferry_library(gpuferry_experiments
  SOURCES experiment.cc spec_rules.cc
          transfer/check.cc transfer/copy_cases.cc transfer/node_cases.cc
          transfer/topology.cc transfer/transfer.cc
          overlap/advise.cc overlap/contest.cc overlap/model.cc overlap/overlap.cc
          overlap/pipeline.cc overlap/strategies.cc overlap/tuner.cc
          offload/calls.cc offload/offload.cc
          file/data_folder.cc file/file.cc file/file_pipeline.cc file/page_cache.cc
  DEPS gpuferry_findings gpuferry_measure gpuferry_system gpuferry_workloads)
