// What nvbandwidth's tests and matrices mean, whether they came as text or as JSON.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lib/analysis/import/import.h"
#include "lib/analysis/import/imported_run.h"

namespace gpuferry::import {

struct Matrix {
  struct Row {
    uint32_t index = 0;
    size_t line = 0;
    std::vector<std::string> cells;
  };

  size_t line = 0;
  std::vector<uint32_t> columns;
  std::vector<Row> rows;
};

// The results of one output.
class NvbandwidthResults {
 public:
  NvbandwidthResults(const ProgramOutput& output, const ImportOptions& options, ImportedRun& run);

  Origin& origin() { return origin_; }
  void SetVersion(std::string_view version);
  // False if the version is unknown.
  bool IsOlderThan(uint64_t minor_version) const;
  // Whether this is the program's notice that its buffer is below the default size.
  bool TakeBufferNotice(std::string_view text);

  // Whether gpuferry has a case for the test. If not, a finding names it.
  bool Wants(const std::string& test);
  // For a test that is wanted.
  absl::Status Add(const std::string& test, const Matrix& matrix);
  void NoteUnfinished(const std::string& test);
  void NoteWaived(const std::string& test);

 private:
  uint64_t BufferBytes();

  const ImportOptions& options_;
  ImportedRun& run_;
  Origin& origin_;
  bool follows_arguments_;
  // The value of -b, as it was typed.
  std::optional<std::string> buffer_argument_;
  bool small_buffer_ = false;
  std::optional<uint64_t> minor_version_;
  std::set<std::string> tests_in_series_;
};

}  // namespace gpuferry::import
