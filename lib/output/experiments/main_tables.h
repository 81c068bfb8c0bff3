// The tables that a run shows by default, with what its GPUs have in common said once.
#pragma once

#include "lib/output/experiments/layout.h"

namespace gpuferry::output {

struct MainTables {
  std::vector<RunTable> tables;
  // How many others there are.
  size_t hidden = 0;
  // Whether the figures of several GPUs are given together anywhere.
  bool merged = false;
};

MainTables MainTablesOf(const v1::Run& run);

// For a grid whose first column is the GPU: one row, such as "0-2,4-7", for those that are alike.
Grid MergeGpuRows(const Grid& grid);

// About `most` evenly spread rows, with the first, the last, and any that shows wrong data.
Grid Thinned(const Grid& grid, size_t most);

}  // namespace gpuferry::output
