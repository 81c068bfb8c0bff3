#pragma once

#include <mutex>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry::saved {

// A fleet command's --out. Trouble with it is kept for the end, so that it costs no results.
// Several threads may use it.
class ResultsFolder {
 public:
  // Makes the folder. With an empty path, nothing is saved.
  explicit ResultsFolder(std::string path);

  // An earlier run that is more complete than this one stays, and is marked as stale.
  void Save(const std::string& host, const v1::Run& run);
  // Marks the host's earlier run as stale. Without one, it saves the miss alone.
  void MarkMissed(const std::string& host, const v1::RunSpec& spec, const v1::MissedCall& call);

  absl::Status status() const;

 private:
  bool Write(const std::string& file, const v1::Run& run);

  std::string path_;
  absl::Status made_;

  mutable std::mutex mutex_;
  absl::Status first_failure_;
  size_t failures_ = 0;
};

// A call that has just failed.
v1::MissedCall MissedCallOf(v1::RunError error, bool unreachable = false);

}  // namespace gpuferry::saved
