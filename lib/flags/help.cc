#include <algorithm>
#include <utility>

#include "lib/base/text.h"
#include "lib/flags/command_line.h"

namespace gpuferry {
namespace {

constexpr size_t kHelpColumn = 26;
constexpr size_t kHelpWidth = 100;

struct HelpRow {
  std::string name;
  std::string value;
  std::string text;
  // Its heading, unless a group names it.
  std::string kind;
};

std::string LinesOf(const HelpRow& row) {
  std::string lines;
  std::string line = "  " + Trim(row.name + " " + row.value);
  if (line.size() + 2 > kHelpColumn) lines = std::exchange(line, "") + "\n";
  for (const std::string& word : Split(row.text, ' ')) {
    if (line.size() > kHelpColumn && line.size() + 1 + word.size() > kHelpWidth)
      lines += std::exchange(line, "") + "\n";
    line.resize(std::max(line.size() + 1, kHelpColumn), ' ');
    line += word;
  }
  return lines + line + "\n";
}

void AddRows(const std::vector<Flag>& flags, const std::string& kind, std::vector<HelpRow>& rows) {
  for (const Flag& flag : flags) {
    const std::string text = flag.help + (flag.required ? " (required)" : "");
    rows.push_back(flag.name.starts_with('-') ? HelpRow{flag.name, flag.value, text, kind}
                                              : HelpRow{flag.value, "", text, "Arguments"});
  }
}

// The groups in their order, and then what they leave, by kind.
std::string Sections(const std::vector<HelpGroup>& groups, std::vector<HelpRow> rows) {
  std::string text;
  for (const HelpGroup& group : groups) {
    std::string lines;
    for (const std::string& name : group.names) {
      const auto row = std::ranges::find(rows, name, &HelpRow::name);
      if (row == rows.end()) continue;
      lines += LinesOf(*row);
      rows.erase(row);
    }
    if (!lines.empty()) text += fmt::format("\n{}:\n{}", group.title, lines);
  }
  while (!rows.empty()) {
    const std::string kind = rows.front().kind;
    text += fmt::format("\n{}:\n", kind);
    for (const HelpRow& row : rows) text += row.kind == kind ? LinesOf(row) : "";
    std::erase_if(rows, [&](const HelpRow& row) { return row.kind == kind; });
  }
  return text;
}

}  // namespace

std::vector<Flag> CommonFlags(const Command& command) {
  std::vector<Flag> flags = command.flags;
  for (const Command& topic : command.topics()) {
    for (const Flag& own : topic.flags)
      std::erase_if(flags, [&](const Flag& flag) { return flag.name == own.name; });
  }
  return flags;
}

std::string HelpText(const Command& command, const std::optional<Command>& topic,
                     const std::string& path) {
  std::vector<Flag> flags = CommonFlags(command);
  std::vector<HelpRow> rows;
  std::string usage = path;
  if (topic) {
    usage += " " + topic->name;
    std::erase_if(flags, [](const Flag& flag) { return !flag.name.starts_with('-'); });
    AddRows(topic->flags, "Options", rows);
  } else {
    for (const Command& each : command.subcommands)
      rows.push_back({each.name, "", each.summary, "Commands"});
    for (const Command& each : command.topics())
      rows.push_back({each.name, "", each.summary, "Topics"});
  }
  usage += " [OPTIONS]";
  for (const Flag& flag : flags) {
    if (flag.name.starts_with('-')) continue;
    const std::string word = flag.value + (flag.repeated ? "..." : "");
    usage += flag.required ? " " + word : " [" + word + "]";
  }
  if (!command.subcommands.empty()) usage += command.action ? " [COMMAND]" : " COMMAND";
  AddRows(flags, topic ? "Options of every " + command.name : "Options", rows);
  const Command& shown = topic ? *topic : command;
  return fmt::format("{}\nUsage: {}\n{}{}", shown.summary, usage, Sections(command.groups, rows),
                     shown.examples.empty() ? "" : "\n" + shown.examples + "\n");
}

}  // namespace gpuferry
