// Runs in files, as --format json and --format jsonl write them.
#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"
#include "gpuferry/v1/run.pb.h"

namespace gpuferry {

// Fields from a later release are ignored.
absl::StatusOr<v1::Run> ParseSavedRun(const std::string& text);
absl::StatusOr<v1::Run> ReadSavedRun(const std::string& path);

// Files, and the .json and .jsonl files in folders.
absl::StatusOr<std::vector<v1::Run>> ReadSavedRuns(const std::vector<std::string>& paths);

// A file name for a host's run that stays within its folder, and differs for different names.
std::string FileNameFor(const std::string& host);

}  // namespace gpuferry
