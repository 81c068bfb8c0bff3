#include <absl/strings/ascii.h>

#include <algorithm>

#include "lib/analysis/import/outputs.h"
#include "lib/analysis/import/pasted_text.h"

namespace gpuferry::import {
namespace {

std::string_view WithoutQuotes(std::string_view word) {
  word.remove_prefix(std::min(word.find_first_not_of("`'\""), word.size()));
  return word.substr(0, word.find_last_not_of("`'\";") + 1);
}

// A path, or a prompt with no space after it, may come before the name.
std::string_view ProgramIn(std::string_view word) {
  word = WithoutQuotes(word);
  const std::string name =
      absl::AsciiStrToLower(std::string(word.substr(word.find_last_of("/\\>$#") + 1)));
  if (name == "bandwidthtest" || name == "bandwidthtest.exe") return kBandwidthTestName;
  if (name == "nvbandwidth" || name == "nvbandwidth.exe") return kNvbandwidthName;
  return "";
}

bool EndsCommand(std::string_view word) {
  return word.find_first_of("|<>&") != std::string_view::npos || word.starts_with('#');
}

// Tells a command from a sentence that names the program.
bool MayFollowProgram(std::string_view word) {
  return word.starts_with('-') || word == "\\" || EndsCommand(word) ||
         (word.size() > 1 && Contains(word, "="));
}

}  // namespace

std::optional<ShellCommand> ParseShellCommand(std::span<const Line> lines) {
  std::vector<std::string_view> words = WordsOf(lines.front().text);
  ShellCommand command;
  std::string_view host;
  std::string_view visible;
  size_t next = 0;
  while (next < words.size() && command.program.empty()) {
    const std::string_view word = words[next++];
    if (const auto rest = Between(word, "@"); rest && host.empty())
      host = rest->substr(0, rest->find_first_of(":]$"));
    if (word == "ssh" && next < words.size()) host = words[next];
    visible = Between(word, "CUDA_VISIBLE_DEVICES=").value_or(visible);
    if (next == words.size() || word.ends_with(';') || MayFollowProgram(words[next]))
      command.program = ProgramIn(word);
  }
  if (command.program.empty()) return std::nullopt;
  command.numbering = fmt::format("{}/{}", Clipped(host), Clipped(visible));

  while (words.back() == "\\" && command.lines < lines.size() && !lines[command.lines].is_json) {
    words.pop_back();
    std::ranges::copy(WordsOf(lines[command.lines++].text), std::back_inserter(words));
  }
  for (; next < words.size() && !words[next - 1].ends_with(';') && !EndsCommand(words[next]);
       ++next)
    command.arguments.emplace_back(WithoutQuotes(words[next]));
  return command;
}

}  // namespace gpuferry::import
