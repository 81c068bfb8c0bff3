#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace gpuferry::trace {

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
