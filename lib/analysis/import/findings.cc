#include "lib/analysis/import/findings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>

#include "lib/analysis/import/pasted_text.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

namespace gpuferry::import {
namespace {

constexpr size_t kMostSentences = 8;
// More than nvbandwidth has tests.
constexpr size_t kMostNames = 64;

// How the two programs, and the shells and schedulers that run them, report a failure, in lower
// case.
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

void ImportFindings::Items::Add(const std::string& item, size_t most) {
  if (std::ranges::find(kept, item) != kept.end()) return;
  if (kept.size() < most) {
    kept.push_back(item);
  } else {
    ++others;
  }
}

ImportFindings::Entry& ImportFindings::EntryFor(const FindingKind& kind) {
  for (Entry& entry : entries_) {
    if (entry.kind.code != kind.code) continue;
    if (kind.severity > entry.kind.severity) entry.kind = kind;
    return entry;
  }
  return entries_.emplace_back(Entry{.kind = kind});
}

void ImportFindings::Add(const FindingKind& kind, const std::string& sentence) {
  EntryFor(kind).sentences.Add(sentence, kMostSentences);
}

void ImportFindings::List(const FindingKind& kind, std::string_view opening,
                          const std::string& name) {
  auto& lists = EntryFor(kind).lists;
  auto list = std::ranges::find(lists, opening, &std::pair<std::string, Items>::first);
  if (list == lists.end()) list = lists.emplace(list, opening, Items());
  list->second.Add(Printable(name), kMostNames);
}

std::vector<v1::Finding> ImportFindings::All() const {
  std::vector<v1::Finding> findings;
  for (const Entry& entry : entries_) {
    std::vector<std::string> sentences = entry.sentences.kept;
    if (entry.sentences.others > 0)
      sentences.push_back(
          fmt::format("And {} more like this.", FormatCount(entry.sentences.others)));
    for (auto [opening, names] : entry.lists) {
      if (names.others > 0) names.kept.push_back(FormatCount(names.others) + " more");
      sentences.push_back(fmt::format("{} {}.", opening, ListInWords(names.kept)));
    }
    v1::Finding& finding = findings.emplace_back();
    finding.set_code(std::string(entry.kind.code));
    finding.set_severity(entry.kind.severity);
    finding.set_message(absl::StrJoin(sentences, " "));
    if (!entry.kind.advice.empty()) finding.set_advice(std::string(entry.kind.advice));
  }
  return findings;
}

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
