// What the compare command does, for the report command too.
#pragma once

#include "client/commands/context.h"
#include "gpuferry/v1/comparison.pb.h"

namespace gpuferry {

// Two runs or two folders, as the user named them.
struct BeforeAndAfter {
  std::string before;
  std::string after;
  // Unset: the default for runs, or for folders.
  std::optional<double> threshold;
  bool any_order = false;

  absl::StatusOr<v1::Comparison> CompareRuns(const v1::Run& earlier, const v1::Run& later) const;
  absl::StatusOr<v1::FleetChange> CompareFolders() const;
};

Flag AnyOrderFlag(bool& target);

bool IsFolder(const std::string& path);

}  // namespace gpuferry
