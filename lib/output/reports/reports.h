// The documents that `report` writes as pages: what the terminal shows, then charts, then details.
#pragma once

#include <optional>

#include "gpuferry/v1/comparison.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "gpuferry/v1/service.pb.h"
#include "lib/output/document/document.h"

namespace gpuferry::output {

struct NodeEvidence {
  // Newest first. Unset if it could not be read.
  std::optional<v1::ListChecksResponse> history;
  // The run among its peers, which the report does not name.
  std::optional<v1::FleetReport> fleet;
};

Document NodeReportOf(const v1::Run& run, const NodeEvidence& evidence);

Document ReportOf(const v1::Comparison& comparison, const v1::Run& before, const v1::Run& after);
// `groups_first` is as for DocumentOf.
Document ReportOf(const v1::FleetReport& fleet, bool groups_first);
Document ReportOf(const v1::FleetChange& change);

// `node` comes after the findings. The report refers to the run.
Document ReportOf(const v1::Run& run, const std::vector<Section>& node = {});

Grid EnvironmentOf(const v1::Run& run);
// Shows `first`, a few charts and one set of timelines. The rest are a detail.
void AddCharts(std::vector<Figure> first, const std::vector<Chart>& charts,
               const std::vector<Timelines>& timelines, Document& report);

}  // namespace gpuferry::output
