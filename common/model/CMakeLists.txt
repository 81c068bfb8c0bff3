gpuferry_library(gpuferry_model
  SOURCES answers.cc cases.cc causes.cc check_answer.cc checks.cc error_text.cc errors.cc fixes.cc
          gpu_list.cc health_summary.cc json.cc labels.cc links.cc names.cc recipes.cc repeats.cc
          run.cc shapes.cc spec_file.cc times.cc upgrade.cc
  DEPS gpuferry_base gpuferry_proto)
