# The Experiment enum in terms.proto is the only list of experiments. The tables are made from it.

set(terms ${PROJECT_SOURCE_DIR}/proto/gpuferry/v1/terms.proto)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${terms})
file(READ ${terms} GPUFERRY_EXPERIMENTS)
string(REGEX MATCHALL "EXPERIMENT_[A-Z0-9_]+ = [1-9]" GPUFERRY_EXPERIMENTS "${GPUFERRY_EXPERIMENTS}")
list(TRANSFORM GPUFERRY_EXPERIMENTS REPLACE "EXPERIMENT_(.+) = ." "\\1")
list(TRANSFORM GPUFERRY_EXPERIMENTS TOLOWER)

# gpuferry_experiment_table(TARGET NAMESPACE TYPE HEADER): defines All<TYPE>s(), which HEADER
# declares, as the list of each experiment's k<Name><TYPE>.
function(gpuferry_experiment_table target namespace type header)
  set(names "")
  foreach(experiment ${GPUFERRY_EXPERIMENTS})
    set(name k)
    string(REPLACE "_" ";" words ${experiment})
    foreach(word ${words})
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND name ${initial}${rest})
    endforeach()
    list(APPEND names ${name}${type})
  endforeach()
  list(JOIN names ", " declared)
  list(JOIN names ", &" addresses)
  file(CONFIGURE OUTPUT table.cc @ONLY CONTENT [[
#include "@header@"

namespace @namespace@ {

extern const @type@ @declared@;

std::span<const @type@* const> All@type@s() {
  static constexpr const @type@* kAll[] = {&@addresses@};
  return kAll;
}

}  // namespace @namespace@
]])
  target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/table.cc)
endfunction()
