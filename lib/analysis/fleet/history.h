// Each GPU's health and its past, as rows of a fleet's table.
#pragma once

#include <absl/time/time.h>

#include <vector>

#include "gpuferry/v1/fleet.pb.h"

namespace gpuferry::fleet {

struct HistoryWindow {
  // A GPU that needed action within this time has recovered.
  double since_seconds = 0;
  // From this age on, a check is no evidence that a GPU is good.
  double max_age_seconds = 0;
};

v1::FleetHistoryRow HistoryRowOf(const v1::GpuHealth& gpu, HistoryWindow window, absl::Time now);

// Adds to its GPU's count, and gives it the figures if it is the first. Call it newest first.
void CountCheck(const v1::CheckRecord& check, std::vector<v1::FleetHistoryRow>& rows);

// From each host's rows.
v1::FleetHistory SumUpHistory(std::vector<std::vector<v1::FleetHistoryRow>> hosts,
                              HistoryWindow window);

}  // namespace gpuferry::fleet
