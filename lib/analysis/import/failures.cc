// How the two programs, and the shells and schedulers that run them, report a failure.

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "lib/analysis/import/findings.h"
#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"

namespace gpuferry::import {
namespace {

// All in lower case.
constexpr auto kWrongData =
    std::to_array<std::string_view>({"when checking the pattern", "h_errorflag == 0"});
constexpr auto kFailures = std::to_array<std::string_view>({
    // bandwidthTest
    "result = fail",
    "test failed",
    "cuda error",
    "runtime api error",
    "cudagetdevicecount returned",
    "cudagetdeviceproperties returned",
    "no devices found",
    "not enough memory",
    // nvbandwidth
    " in expression ",
    "[cuda_error_",
    "[cudaerror",
    "nvml_error",
    "did not match any testcases",
    "cannot specify both",
    "more processes than gpus",
    "mpi_abort",
    // Either, or whatever ran them
    "error:",
    "error while loading shared libraries",
    "terminate called",
    "core dumped",
    "segmentation fault",
    "bus error",
    "exited on signal",
    "non-zero exit code",
    "nvrm: xid",
});
// Too common to look for in a sentence. A shell prints them alone, or after a process id.
constexpr auto kLastWords =
    std::to_array<std::string_view>({"failed", "killed", "aborted", "terminated"});

bool ContainsAny(std::string_view text, const auto& parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return Contains(text, part); });
}

bool IsLastWord(std::string_view line) {
  const std::vector<std::string_view> words = WordsOf(line);
  for (size_t i = 0; i < words.size(); ++i) {
    if (std::ranges::count(kLastWords, words[i]) > 0 &&
        (i == 0 ? words.size() == 1 : ParseDigits(words[i - 1]) || words[i - 1].ends_with("]+")))
      return true;
  }
  return line.starts_with("^c") || line.ends_with("^c");
}

}  // namespace

void NoteFailureIn(std::string_view line, size_t number, ImportFindings& findings) {
  const std::string lower = absl::AsciiStrToLower(std::string(line));
  if (ContainsAny(lower, kWrongData) || ContainsAny(lower, kFailures) || IsLastWord(lower))
    NoteFailure(fmt::format("Line {}", number), line, findings);
}

void NoteFailure(std::string_view place, std::string_view message, ImportFindings& findings) {
  const bool wrong_data = ContainsAny(absl::AsciiStrToLower(std::string(message)), kWrongData);
  findings.Add(kImportFailed,
               fmt::format("{} reports {}: {}.", place,
                           wrong_data ? "that nvbandwidth stopped on wrong data" : "a failure",
                           Quoted(Trim(message))));
}

}  // namespace gpuferry::import
