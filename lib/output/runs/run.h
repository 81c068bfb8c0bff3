// A run for people to read.
#pragma once

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// Its answer, findings, tables and plots, and what it ran on. Without details, only as much as
// fits 60 lines, though always every warning and failure. The document refers to the run.
Document DocumentOf(const v1::Run& run, const LayoutLimits& limits);

}  // namespace gpuferry::output
