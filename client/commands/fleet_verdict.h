// The second half of every fleet command that measures: judging the results, and printing that.
#pragma once

#include "client/commands/context.h"
#include "lib/analysis/compare/compare.h"
#include "lib/analysis/fleet/fleet.h"

namespace gpuferry {

// The flags that say how a fleet is judged and ranked. They refer to this object.
class FleetVerdict {
 public:
  // Those that a report takes too.
  std::vector<Flag> RankingFlags();
  std::vector<Flag> Flags();
  Flag MaxAgeFlag();

  // Reads the prices, and so refuses a bad file before any host is called.
  absl::Status Prepare();

  absl::StatusOr<v1::FleetReport> Judge(const fleet::FleetDigest& fleet) const;
  // Whether the flags ask which group to choose.
  bool groups_first() const;
  const std::string& prices_file() const { return prices_file_; }
  // If the user gave one.
  std::optional<double> threshold() const { return threshold_; }

  // Each returns the exit status.
  absl::StatusOr<int> Print(const Context& context, const fleet::FleetDigest& fleet) const;
  absl::StatusOr<int> Print(const Context& context, std::vector<fleet::HostResult> hosts) const;

 private:
  fleet::FleetOptions options_;
  std::optional<double> threshold_;
  std::string prices_file_;
  bool only_bad_ = false;
};

Command FleetCompareCommand(const Context& context);

}  // namespace gpuferry
