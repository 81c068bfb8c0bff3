// The output of bandwidthTest and nvbandwidth.
#include "lib/analysis/import/import.h"

#include "lib/model/json.h"
#include "lib/saved/saved_runs.h"
#include "tests/fuzz/target.h"

namespace gpuferry {

void Fuzz(const std::string& input) {
  if (const absl::StatusOr<v1::Run> run = import::Import(input, {}); Accepted(run.status()))
    Require(saved::ParseSavedRun(ToJson(*run, JsonLayout::kOneLine)).ok());
}

}  // namespace gpuferry
