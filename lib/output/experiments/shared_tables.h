// The tables that several experiments have.
#pragma once

#include "lib/output/experiments/layout.h"

namespace gpuferry::output {

// A row for one phase measured alone.
void TabulatePhase(const std::string& title, const v1::Measurement& m, Tables& tables);
// A row for one overlap strategy, with its speed-up over serial pinned copies.
void TabulateStrategy(const std::string& title, const v1::Measurement& m, bool show_chunks,
                      Tables& tables, Role role = Role::kMain);
// For headings: "to GPU", "from GPU" or "within GPU".
std::string WayOf(const v1::Measurement& m);
// A cell for a copy to or from one NUMA node.
void TabulateNode(const v1::Measurement& m, Tables& tables);

}  // namespace gpuferry::output
