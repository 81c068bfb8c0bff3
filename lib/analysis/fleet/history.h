// Where each GPU of a fleet stands by its stored checks.
#pragma once

#include <absl/time/time.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gpuferry/v1/fleet.pb.h"
#include "gpuferry/v1/service.pb.h"

namespace gpuferry::fleet {

struct HistoryWindow {
  // A GPU that was bad within this time has recovered.
  double since_seconds = 0;
  // From this age on, a check is no evidence that a GPU is good.
  double max_age_seconds = 0;
};

// Sums up one host's checks as they arrive, and keeps only a few for each GPU.
class HistoryDigest {
 public:
  HistoryDigest(const v1::ListDevicesResponse& devices, HistoryWindow window, absl::Time now);

  // Newest first.
  void Add(const v1::CheckRecord& check);
  // Whether older checks could change the rows.
  bool WantsMore() const;
  // By the GPUs' numbers. A card that has been replaced has none.
  std::vector<v1::FleetHistoryRow> Rows() const;

 private:
  // One GPU's checks, back to the last good one before its latest bad spell.
  struct Past {
    enum class Seeking { kLastBad, kFirstBad, kStep, kBeforeStep, kNothing };

    void Add(const v1::CheckRecord& check, bool in_window);
    void DescribeSpell(v1::FleetHistoryRow& row) const;

    // As the daemon lists it now. Unset for a GPU that only the newest check has.
    std::optional<v1::Device> device;
    Seeking seeking = Seeking::kLastBad;
    uint32_t checks_in_window = 0;
    std::optional<v1::CheckRecord> latest;
    google::protobuf::Timestamp good_since;
    std::optional<v1::CheckRecord> last_bad;
    v1::CheckRecord first_bad;
    std::optional<v1::CheckRecord> before;
  };

  std::optional<v1::FleetHistoryRow> RowOf(const Past& past) const;

  const v1::ListDevicesResponse& devices_;
  const HistoryWindow window_;
  const double unix_now_;
  // By UUID, or by PCI address for a GPU that cannot tell it.
  std::map<std::string, Past> gpus_;
  std::string newest_run_;
  bool in_window_ = true;
};

// From each host's rows.
v1::FleetHistory SumUpHistory(std::vector<std::vector<v1::FleetHistoryRow>> hosts,
                              HistoryWindow window);

}  // namespace gpuferry::fleet
