// Each GPU's health and its past, as rows of a fleet's table.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <string>
#include <vector>

#include "gpuferry/v1/fleet.pb.h"

namespace gpuferry::fleet {

struct HistoryWindow {
  // A GPU that needed action within this time has recovered.
  double since_seconds = 0;
  // From this age on, a check is no evidence that a GPU is good.
  double max_age_seconds = 0;
};

// One host's checks within the window.
class CheckTally {
 public:
  // Newest first.
  void Add(const v1::CheckRecord& check);
  // Sets the row's count of checks, and the latest figures.
  void Fill(v1::FleetHistoryRow& row) const;

 private:
  // By UUID.
  std::map<std::string, v1::FleetHistoryRow> gpus_;
};

v1::FleetHistoryRow HistoryRowOf(const v1::GpuHealth& gpu, HistoryWindow window, absl::Time now);

// From each host's rows.
v1::FleetHistory SumUpHistory(std::vector<std::vector<v1::FleetHistoryRow>> hosts,
                              HistoryWindow window);

}  // namespace gpuferry::fleet
