#include "lib/model/error_text.h"

#include "lib/base/text.h"

namespace gpuferry {
namespace {

constexpr std::string_view kHintLine = "\nhint: ";

}  // namespace

std::string ErrorText(const absl::Status& error) {
  const std::string hint = HintOf(error);
  return CleanUtf8(fmt::format("{}{}{}", MessageOf(error), hint.empty() ? "" : kHintLine, hint));
}

absl::Status ParseErrorText(absl::StatusCode code, const std::string& text) {
  const size_t line = text.rfind(kHintLine);
  if (line == std::string::npos) return {code, text};
  return WithHint({code, text.substr(0, line)}, text.substr(line + kHintLine.size()));
}

}  // namespace gpuferry
