// The second half of every fleet command that measures: judging the results, and printing that.
#pragma once

#include "client/commands/context.h"
#include "client/compare/host_result.h"

namespace gpuferry {

// The flags that say how a fleet is judged.
class FleetVerdict {
 public:
  FleetVerdict();
  ~FleetVerdict();

  // They refer to this object.
  std::vector<Flag> Flags();
  // Refuses what it can before any host is called.
  absl::Status Prepare();
  // Returns the exit status.
  absl::StatusOr<int> Print(const Context& context, std::vector<HostResult> hosts) const;

 private:
  struct Options;
  std::unique_ptr<Options> options_;
};

Command FleetCompareCommand(const Context& context);

}  // namespace gpuferry
