#include "lib/model/answers.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "lib/base/text.h"
#include "lib/model/gpu_list.h"

namespace gpuferry {

const v1::Finding* FindAnswer(const v1::Run& run) {
  const auto found = std::ranges::find(run.findings(), kAnswerCode, &v1::Finding::code);
  return found == run.findings().end() ? nullptr : &*found;
}

bool FitsAnswer(const std::string& text) {
  constexpr size_t kColumns = 100;
  if (text.size() <= kColumns) return true;
  const size_t line_break = text.rfind(' ', kColumns);
  return line_break != std::string::npos && text.size() - line_break - 1 <= kColumns;
}

std::string AnswerText(const std::vector<std::string>& sentences, const std::string& ending) {
  if (sentences.empty()) return ending;
  const std::string tail = ending.empty() ? "" : " " + ending;
  std::string text = sentences.front();
  if (!FitsAnswer(text + tail)) {
    constexpr size_t kLongest = 200;
    for (text.resize(std::min(text.size(), kLongest));
         !text.empty() && !FitsAnswer(fmt::format("{}...{}", text, tail));) {
      const size_t space = text.rfind(' ');
      text.resize(space == std::string::npos ? 0 : space);
    }
    return CleanUtf8(text) + "..." + tail;
  }
  for (size_t i = 1; i < sentences.size(); ++i) {
    if (!FitsAnswer(fmt::format("{} {}{}", text, sentences[i], tail))) break;
    text += " " + sentences[i];
  }
  return text + tail;
}

std::string WarningsInWords(const v1::Run& run) {
  constexpr size_t kMostNamed = 2;
  std::set<uint32_t> left_out;
  std::set<std::string> kinds;
  for (const v1::Finding& finding : run.findings()) {
    if (finding.severity() < v1::SEVERITY_WARNING || finding.has_verdict()) continue;
    if (finding.has_skip_reason()) {
      left_out.insert(finding.gpu());
    } else {
      kinds.insert(absl::StrReplaceAll(finding.code(), {{"_", " "}}));
    }
  }
  std::vector<std::string> names(kinds.begin(), kinds.end());
  if (!left_out.empty()) names.insert(names.begin(), GpusInWords(left_out) + " left out");
  if (names.empty()) return "";
  if (names.size() > kMostNamed) return fmt::format("There are {} warnings.", names.size());
  return fmt::format("Warning{}: {}.", names.size() > 1 ? "s" : "", ListInWords(names));
}

}  // namespace gpuferry
