#include <absl/strings/ascii.h>

#include <utility>

#include "lib/analysis/import/imported_run.h"
#include "lib/analysis/import/nvbandwidth_results.h"
#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"

namespace gpuferry::import {
namespace {

// The test that a line such as "Running device_local_copy." names after `opening`, or nothing.
std::string TestAfter(std::string_view line, std::string_view opening) {
  if (!line.starts_with(opening)) return "";
  line.remove_prefix(opening.size());
  const std::string_view name = line.substr(0, line.find_first_of(". "));
  const bool is_test = Contains(name, "_to_") || name.starts_with("device_") ||
                       name.starts_with("host_") || name.starts_with("multinode_");
  return is_test ? Clipped(name) : "";
}

// With --perfFormatter, the sum has another opening.
std::string SummedTest(std::string_view line) {
  if (line.find(' ', line.find('_')) == std::string_view::npos) return "";  // Cut in the name.
  std::string test = TestAfter(line, line.starts_with("SUM ") ? "SUM " : "&&&& PERF ");
  // The bidirectional peer tests have three matrices, and each sum has a suffix.
  if (Contains(test, "device_to_device_bidirectional") &&
      (test.ends_with('1') || test.ends_with('2') || test.ends_with("_total")))
    test.resize(test.rfind('_'));
  return test;
}

bool IsMatrixHeading(std::string_view line) {
  return (line.ends_with("(GB/s)") || line.ends_with("(ns)")) &&
         (Contains(line, "(column)") || line == "bandwidth (GB/s)");
}

class TextReader {
 public:
  TextReader(NvbandwidthResults& results, ImportedRun& run) : results_(results), run_(run) {}

  absl::Status Read(std::span<const Line> lines) {
    for (const Line& line : lines) {
      RETURN_IF_ERROR(ReadPreamble(line));
      RETURN_IF_ERROR(ReadTest(line));
      previous_ = line.text;
    }
    RETURN_IF_ERROR(EndTest());
    // A run that is killed in a test may end with the one before, because "Running" is not flushed.
    // Only the closing note, which came with v0.6, tells that from a whole run.
    const bool lacks_note = has_whole_start_ && !has_closing_note_ && !results_.IsOlderThan(6);
    if (start_line_ != 0 && (lacks_note || !has_body_))
      run_.findings().Add(
          kImportIncomplete,
          fmt::format("The nvbandwidth run of line {} stops before its end.", start_line_));
    return absl::OkStatus();
  }

 private:
  absl::Status ReadPreamble(const Line& line) {
    const std::string_view text = line.text;
    if (IsNvbandwidthBanner(text)) {
      results_.SetVersion(text);
      start_line_ = line.number;
    }
    if (text.starts_with("CUDA Runtime Version:")) has_whole_start_ = start_line_ != 0;
    if (text.starts_with("Driver Version: "))
      results_.origin().driver_version = Clipped(WordsOf(text).back());
    if (text.starts_with("NOTE: The reported results")) has_closing_note_ = true;
    has_body_ = has_body_ || IsNvbandwidthResult(text) || text.starts_with("Waiv") ||
                text == "Index, Name:" || text == "nvbandwidth CLI:";
    results_.TakeBufferNotice(text);
    const std::optional<ListedGpu> gpu = GpuListedIn(text);
    if (!gpu) return absl::OkStatus();
    // From v0.8, the host's name is the line above the first GPU.
    if (has_whole_start_ && !results_.IsOlderThan(8) && !Contains(previous_, " "))
      results_.origin().host = Clipped(previous_);
    return run_.ListGpu(*gpu);
  }

  absl::Status ReadTest(const Line& line) {
    const std::string_view text = line.text;
    if (in_matrix_ && absl::ascii_isdigit(text[0])) {
      matrix_.push_back(&line);
      return absl::OkStatus();
    }
    in_matrix_ = false;
    if (std::string test = TestAfter(text, "Running "); !test.empty()) {
      RETURN_IF_ERROR(EndTest());
      running_ = std::move(test);
    } else if (const std::string summed = SummedTest(text); !summed.empty()) {
      return EndMatrix(summed);
    } else if (IsMatrixHeading(text)) {
      if (!matrix_.empty()) RETURN_IF_ERROR(EndMatrix(""));
      matrix_ = {&line};
      in_matrix_ = true;
    } else if (text.starts_with("Waived:") || text.starts_with("Waiving ")) {
      results_.NoteWaived(TestAfter(text, text.starts_with("Waived") ? "Waived: " : "Waiving "));
    }
    return absl::OkStatus();
  }

  absl::Status EndTest() {
    if (!matrix_.empty()) return EndMatrix("");
    if (!running_.empty()) results_.NoteUnfinished(std::exchange(running_, ""));
    return absl::OkStatus();
  }

  // A paste may have lost the "Running" line or the sum's, and either names the test.
  absl::Status EndMatrix(const std::string& summed) {
    const std::string running = std::exchange(running_, "");
    const std::string& test = summed.empty() ? running : summed;
    const std::vector<const Line*> lines = std::exchange(matrix_, {});
    if (!test.starts_with(running)) results_.NoteUnfinished(running);
    if (test.empty()) {
      run_.findings().Add(kImportIncomplete,
                          fmt::format("The matrix of line {} names no test, and was left out.",
                                      lines.front()->number));
      return absl::OkStatus();
    }
    if (!results_.Wants(test)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Matrix matrix, ParseMatrix(lines));
    return results_.Add(test, matrix);
  }

  // `lines` are the heading, the GPU numbers and the rows, or the first few of those.
  static absl::StatusOr<Matrix> ParseMatrix(std::span<const Line* const> lines) {
    Matrix matrix;
    if (lines.size() < 2) return matrix;
    matrix.line = lines[0]->number;
    for (const std::string_view word : WordsOf(lines[1]->text)) {
      const std::optional<uint32_t> index = ParseIndex(word);
      if (!index || (!matrix.columns.empty() && *index <= matrix.columns.back()))
        return BadInput("line {}: the matrix has lost its line of GPU numbers", lines[1]->number);
      matrix.columns.push_back(*index);
    }
    for (const Line* line : lines.subspan(2)) {
      const std::vector<std::string_view> words = WordsOf(line->text);
      // A whole row ends in two decimal places.
      const bool ends_whole =
          words.back() == "N/A" || Between(words.back(), ".").value_or("").size() >= 2;
      if (line->unterminated && (words.size() <= matrix.columns.size() || !ends_whole)) break;
      const std::optional<uint32_t> index = ParseIndex(words[0]);
      if (!index || (!matrix.rows.empty() && *index <= matrix.rows.back().index))
        return BadInput("line {}: {} is not the matrix's next row", line->number,
                        Quoted(line->text));
      matrix.rows.push_back({*index, line->number, {words.begin() + 1, words.end()}});
    }
    return matrix;
  }

  NvbandwidthResults& results_;
  ImportedRun& run_;
  std::string_view previous_;
  size_t start_line_ = 0;
  // Without it the text is an excerpt, which is not expected to have an ending either.
  bool has_whole_start_ = false;
  // Tests, or what --list or --help prints.
  bool has_body_ = false;
  bool has_closing_note_ = false;
  // The test that has started and has no result yet.
  std::string running_;
  std::vector<const Line*> matrix_;
  bool in_matrix_ = false;
};

}  // namespace

bool IsNvbandwidthBanner(std::string_view line) { return Contains(line, "nvbandwidth Version:"); }

bool IsNvbandwidthResult(std::string_view line) {
  return !TestAfter(line, "Running ").empty() || !SummedTest(line).empty() || IsMatrixHeading(line);
}

absl::Status ReadNvbandwidthText(const ProgramOutput& output, const ImportOptions& options,
                                 ImportedRun& run) {
  NvbandwidthResults results(output, options, run);
  return TextReader(results, run).Read(output.lines);
}

}  // namespace gpuferry::import
