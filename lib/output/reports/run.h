// The report on one run, and the parts of it that other reports have too.
#pragma once

#include "gpuferry/v1/run.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

// `node` comes after the findings. The report refers to the run.
Document ReportOf(const v1::Run& run, const std::vector<Section>& node = {});

Grid EnvironmentOf(const v1::Run& run);
// Shows `first`, a few charts and one set of timelines. The rest are a detail.
void AddCharts(std::vector<Figure> first, const std::vector<Chart>& charts,
               const std::vector<Timelines>& timelines, Document& report);

}  // namespace gpuferry::output
