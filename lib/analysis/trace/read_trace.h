#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// A Chrome trace, gzipped or not, an SQLite export of Nsight Systems, or the recorder's folder. "-"
// is standard input. A trace with no GPU work is an error, which starts with `context`, or else
// with the path.
absl::StatusOr<Trace> ReadTrace(const std::string& path, std::string_view context = "");

// Whether the file or folder starts as a trace does, and so is no saved run.
bool IsTrace(const std::string& path);

// The reader of each format. Their errors do not name the file.
// `next` gives each piece of the text, and then an empty one.
absl::StatusOr<Trace> ReadChromeTrace(const std::function<std::string()>& next);
absl::StatusOr<Trace> ReadNsightExport(const std::string& path);

// The files that the recorder left in a folder, as the text of one Chrome trace. Joining them on
// disk would need as much room again.
class RecordedText {
 public:
  explicit RecordedText(const std::filesystem::path& folder);

  bool has_processes() const { return !parts_.empty(); }
  // Whether the recorder of some process could not write all that it had.
  bool is_cut_short() const { return cut_short_; }

  // The next piece. Empty at the end.
  std::string Next();

 private:
  std::vector<std::filesystem::path> parts_;
  bool cut_short_ = false;
  size_t opened_ = 0;
  std::ifstream part_;
  bool started_ = false;
  bool ended_ = false;
  const char* separator_ = "\n";
};

}  // namespace gpuferry::trace
