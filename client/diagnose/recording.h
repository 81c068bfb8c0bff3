// Runs the user's program with the recorder in it.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "client/diagnose/trace.h"

namespace gpuferry {

struct RecordingOptions {
  std::vector<std::string> command;
  double skip_seconds = 0;
  double duration_seconds = 60;
  // Empty: the recorder finds one.
  std::string cupti;
  // Where to keep the trace, if anywhere. It is gzipped if the name ends in .gz.
  std::string save;
};

class TemporaryFolder {
 public:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  // Returns the path of the trace in it.
  std::string Keep();

 private:
  std::string path_;
};

struct Recording {
  // As a shell gives it.
  int exit_status = 0;
  absl::StatusOr<Trace> trace;
  // The trace's file, which goes with this object unless it is kept.
  std::unique_ptr<TemporaryFolder> folder;
};

// Returns when the program has ended. It gets our standard streams, and the terminal's Ctrl-C.
// `say` takes a remark for the user.
absl::StatusOr<Recording> Record(const RecordingOptions& options,
                                 const std::function<void(const std::string&)>& say);

}  // namespace gpuferry
