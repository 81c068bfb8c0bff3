#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "lib/base/text.h"
#include "lib/base/version.h"
#include "lib/flags/command_line.h"

namespace gpuferry {
namespace {

// "\&" keeps a line that starts with a dot from being read as a request.
std::string Roff(const std::string& text) {
  return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"\n", "\n\\&"}}) + "\n";
}

std::string Section(const Command& command, const std::string& path) {
  std::string text;
  for (const Flag& flag : CommonFlags(command))
    text += ".TP\n.B\n" + Roff(Trim(flag.name + " " + flag.value)) + Roff(flag.help);
  if (!command.examples.empty()) text += ".PP\n.nf\n" + Roff(command.examples) + ".fi\n";
  std::vector<Command> parts = command.subcommands;
  std::ranges::move(command.topics(), std::back_inserter(parts));
  for (const Command& subcommand : parts) {
    const std::string name = path + " " + subcommand.name;
    text += fmt::format(".SS {}\n{}{}", name, Roff(subcommand.summary), Section(subcommand, name));
  }
  return text;
}

// The deepest commands come first, since a case statement takes its first match.
std::string Cases(const Command& command, const std::string& pattern, std::string options) {
  for (const Flag& flag : command.flags) {
    if (flag.name.starts_with('-')) options += " " + Split(flag.name, ',').back();
  }
  std::string cases;
  std::string words;
  for (const Command& subcommand : command.subcommands) {
    cases.insert(subcommand.subcommands.empty() ? cases.size() : 0,
                 Cases(subcommand, fmt::format("{}\" {} \"*", pattern, subcommand.name), options));
    words += subcommand.name + " ";
  }
  return fmt::format("{}    {}) words='{}{}' ;;\n", cases, pattern, words, options);
}

}  // namespace

std::string ManualPage(const Command& root) {
  return fmt::format(
      ".TH {0} 1 \"\" \"gpuferry {1}\"\n.SH NAME\n{2} \\- {3}\n.SH SYNOPSIS\n.B "
      "{2}\n[OPTIONS]{4}\n.SH OPTIONS\n{5}",
      absl::AsciiStrToUpper(root.name), Version(), root.name, root.summary,
      root.subcommands.empty() ? "" : " COMMAND", Section(root, root.name));
}

std::string BashCompletion(const Command& root) {
  return fmt::format(R"bash(_{0}() {{
  local words IFS=$' \n'
  case "$(printf ' %s ' "${{COMP_WORDS[@]:1:COMP_CWORD-1}}")" in
{1}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "${{COMP_WORDS[COMP_CWORD]}}")
}}
complete -o default -F _{0} {0}
)bash",
                     root.name, Cases(root, "*", "--help"));
}

}  // namespace gpuferry
