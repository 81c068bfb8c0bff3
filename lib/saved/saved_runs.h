// Runs in files, as --format json and --format jsonl write them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpuferry/v1/service.pb.h"
#include "lib/base/status.h"

namespace gpuferry::saved {

// An earlier release's run is upgraded, and a later one's new fields are ignored.
absl::StatusOr<v1::Run> ParseSavedRun(const std::string& text);
absl::StatusOr<v1::Run> ReadSavedRun(const std::string& path);
// The same for the output of `history --format json`.
absl::StatusOr<v1::ListChecksResponse> ParseSavedHistory(const std::string& text);

// Files, and the .json, .jsonl and .missed files in folders, each once.
absl::StatusOr<std::vector<std::string>> SavedRunFiles(const std::vector<std::string>& paths);

// Reads the files on several threads, and gives each run to `take` there, with its file's position.
// So only what `take` keeps stays in memory. The error is that of the first bad file.
absl::Status ForEachSavedRun(const std::vector<std::string>& files,
                             const std::function<void(size_t index, v1::Run run)>& take);

// A file name for a host's run that stays within its folder, and differs for different names.
std::string FileNameFor(const std::string& host);

// For a host that missed a call and has no earlier run. The file holds a run without an id, and has
// its own ending so that scripts which read *.json find only results.
inline constexpr const char* kMissedEnding = ".missed";

}  // namespace gpuferry::saved
