// Gathering what a node's report shows beside its run.
#pragma once

#include "client/commands/context.h"
#include "client/commands/fleet_verdict.h"
#include "lib/output/reports/node.h"

namespace gpuferry {

// --history and --peers.
class NodeFlags {
 public:
  // They refer to this object.
  std::vector<Flag> Flags();
  bool given() const { return !history_file_.empty() || !peers_.empty(); }
  // The files and folders that they name.
  std::vector<std::string> inputs() const;

  // Without --history, the checks come from `daemon`, unless that is null.
  absl::StatusOr<output::NodeEvidence> Gather(const v1::Run& run, connect::Connection* daemon,
                                              const FleetVerdict& verdict) const;

 private:
  std::string history_file_;
  std::vector<std::string> peers_;
};

}  // namespace gpuferry
