#include "lib/flags/command_line.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <iostream>
#include <span>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/version.h"

namespace gpuferry {
namespace {

// The flags of the commands that were typed, outermost first, each with its command's parser.
using TypedFlags = std::vector<std::pair<const Flag*, const CLI::App*>>;

void Declare(const Command& command, CLI::App& app) {
  app.fallthrough();
  app.allow_extras();  // Reported below, where the message can name the alternatives.
  app.require_subcommand(0, 1);
  for (const Flag& flag : command.flags) {
    if (flag.value.empty()) {
      app.add_flag(flag.name, flag.help);
      continue;
    }
    CLI::Option* option = app.add_option(flag.name, flag.help);
    option->type_name(flag.value)->required(flag.required);
    if (flag.name.starts_with('-')) {
      option->take_all();
    } else if (flag.repeated) {
      option->expected(1, -1)->allow_extra_args();
    }
  }
  for (const Command& subcommand : command.subcommands) {
    Declare(subcommand, *app.add_subcommand(subcommand.name, subcommand.summary));
  }
}

std::string Choices(const Command& command) {
  std::vector<std::string> names;
  names.reserve(command.subcommands.size());
  for (const Command& subcommand : command.subcommands) names.push_back(subcommand.name);
  return ListInWords(names, "or");
}

// Lower case, without dashes, underscores, or the long dashes that word processors put in.
std::string Letters(std::string_view name) {
  std::string letters;
  for (const unsigned char c : name) {
    if (c < 0x80 && std::isalnum(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  return letters;
}

// The options that `typed` could stand for: those that are spelled alike, or that start alike.
std::vector<std::string> SimilarOptions(const std::string& typed, const TypedFlags& flags) {
  const std::string wanted = Letters(typed);
  std::vector<std::string> names;
  for (const auto& [flag, app] : flags) {
    const std::string name = Split(flag->name, ',').back();
    const std::string letters = Letters(name);
    if (!name.starts_with('-')) continue;
    if (letters == wanted) return {name};
    if (std::min(letters.size(), wanted.size()) >= 3 &&
        (letters.starts_with(wanted) || wanted.starts_with(letters)))
      names.push_back(name);
  }
  return names;
}

std::optional<Command> TypedTopic(const Command& command, const CLI::App& app) {
  const auto positional = std::ranges::find_if(
      command.flags, [](const Flag& flag) { return !flag.name.starts_with('-'); });
  if (positional == command.flags.end()) return std::nullopt;
  const std::vector<std::string>& typed = app.get_option(positional->name)->results();
  for (const Command& topic : command.topics()) {
    if (!typed.empty() && topic.name == typed[0]) return topic;
  }
  return std::nullopt;
}

absl::StatusOr<Invocation> Printed() {
  if (!std::cout.flush() && errno != EPIPE) return SystemError("cannot print");
  return Invocation{};
}

}  // namespace

absl::StatusOr<Invocation> ParseCommandLine(const Command& root, int argc,
                                            const char* const* argv) {
  // CLI11 would take this as turning a switch on, or take the next word as the value.
  for (const std::string_view word : std::span(argv, argc)) {
    if (word.starts_with("--") && word.find('=') == word.size() - 1)
      return BadInput("{}: it needs a value after the =",
                      Printable(word.substr(0, word.size() - 1)));
  }
  CLI::App top(root.summary, root.name);
  top.set_version_flag("--version", root.name + " " + Version());
  top.set_help_flag("-h,--help", "Print this help");
  bool manual = false;
  bool completion = false;
  top.add_flag("--print-manual", manual)->group("");
  top.add_flag("--print-completion", completion)->group("");
  Declare(root, top);
  std::string problem;
  bool help = false;
  try {
    top.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    help = true;
  } catch (const CLI::Success& request) {
    top.exit(request);
    return Printed();
  } catch (const CLI::ParseError& error) {
    problem = Printable(error.what());
  }

  if (manual || completion) {
    std::cout << (manual ? ManualPage(root) : BashCompletion(root));
    return Printed();
  }

  const Command* command = &root;
  std::string path = root.name;
  TypedFlags flags;
  const CLI::App* app = &top;
  for (;;) {
    for (const Flag& flag : command->flags) flags.emplace_back(&flag, app);
    if (app->get_subcommands().empty()) break;
    app = app->get_subcommands().front();
    command = &*std::ranges::find(command->subcommands, app->get_name(), &Command::name);
    path += " " + command->name;
  }
  if (help) {
    std::cout << HelpText(*command, TypedTopic(*command, *app), path);
    return Printed();
  }
  if (const std::vector<std::string> extras = top.remaining(true); !extras.empty()) {
    if (extras[0].starts_with('-') || extras[0].starts_with("\u2013") ||
        extras[0].starts_with("\u2014")) {
      // Not the part after "=", which could be a secret.
      const std::string typed = extras[0].substr(0, extras[0].find('='));
      problem = "unknown option " + Quoted(typed);
      if (const std::vector<std::string> names = SimilarOptions(typed, flags); !names.empty())
        problem += fmt::format("; did you mean {}?", ListInWords(names, "or"));
    } else if (command->subcommands.empty()) {
      problem = "unexpected argument " + Quoted(extras[0]);
    } else {
      problem = fmt::format("{} is not one of {}", Quoted(extras[0]), Choices(*command));
    }
  } else if (problem.empty() && !command->action) {
    problem = fmt::format("{} needs one of {}", path, Choices(*command));
  }
  if (!problem.empty()) {
    if (const std::optional<Command> topic = TypedTopic(*command, *app)) path += " " + topic->name;
    return WithHint(BadInput("{}", problem), fmt::format("see '{} --help'", path));
  }

  Invocation invocation{.command = command};
  for (const auto& [flag, parser] : flags) {
    const std::string name = Split(flag->name, ',').back();
    for (const std::string& value : parser->get_option(name)->results()) {
      RETURN_IF_ERROR(WithContext(name, flag->set(value)));
      invocation.given.push_back(name);
    }
  }
  return invocation;
}

Setter Into(std::string& target) {
  return [&target](const std::string& text) {
    target = text;
    return absl::OkStatus();
  };
}

Setter Append(std::vector<std::string>& target) {
  return [&target](const std::string& text) {
    target.push_back(text);
    return absl::OkStatus();
  };
}

Setter Into(bool& target) { return Into(target, ParseSwitch); }

}  // namespace gpuferry
