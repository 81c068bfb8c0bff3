// Runs the user's program with the recorder in it.
#pragma once

#include <functional>
#include <vector>

#include "lib/analysis/trace/trace.h"
#include "lib/base/temporary.h"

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

struct Recording {
  // As a shell gives it.
  int exit_status = 0;
  absl::StatusOr<trace::Trace> trace;
  // Not OK if the recording was cut short, or `save` could not be written.
  absl::Status stored;
  // Whether `save` holds all that was recorded.
  bool saved = false;
  // What the recorder wrote, which ReadTrace takes too.
  Temporary folder;
};

// The files that the command names, as far as its words show.
std::vector<std::string> FilesNamedBy(const std::vector<std::string>& command);

// Returns when the program has ended. It gets our standard streams, and the terminal's Ctrl-C.
// `say` takes a remark for the user.
absl::StatusOr<Recording> Record(const RecordingOptions& options,
                                 const std::function<void(const std::string&)>& say);

}  // namespace gpuferry
