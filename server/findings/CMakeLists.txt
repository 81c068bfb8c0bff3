gpuferry_library(gpuferry_findings
  SOURCES advice.cc crossover.cc evidence.cc file.cc offload.cc overlap.cc quality.cc sketches.cc
          topology.cc transfer.cc verdict.cc
  DEPS gpuferry_gpu gpuferry_model)
