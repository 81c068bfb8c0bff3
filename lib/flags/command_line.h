// Commands and flags as plain data, so that only one file has to compile CLI11.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "lib/base/status.h"

namespace gpuferry {

using Setter = std::function<absl::Status(const std::string& value)>;

struct Flag {
  // "--sizes", "-o,--out", or a bare word for a positional argument.
  std::string name;
  // What help calls the value. Empty for a switch, whose setter gets "true".
  std::string value;
  std::string help;
  // Called once for each time that the flag is given.
  Setter set;
  bool required = false;
  // It takes several values: the remaining words if positional, or an array in a config file.
  bool repeated = false;
};

// A heading in a command's help, and the names of the subcommands, topics or flags under it.
struct HelpGroup {
  std::string title;
  std::vector<std::string> names;
};

struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  // A command's flags also work after any of its subcommands.
  std::vector<Flag> flags;
  std::vector<Command> subcommands;
  // Returns the exit status. Empty if a subcommand is required.
  std::function<absl::StatusOr<int>()> action;
  std::vector<HelpGroup> groups;
  // Values of its first positional argument that have help of their own. A flag that a topic
  // describes is shown only there. They are made only when they are wanted.
  std::function<std::vector<Command>()> topics = [] { return std::vector<Command>(); };
};

struct Invocation {
  // Null if help or the version was printed, and there is nothing left to do.
  const Command* command = nullptr;
  // The names of the flags that were given.
  std::vector<std::string> given;
};

// Runs the setters of the given flags, outer commands first and in the order of their tables.
absl::StatusOr<Invocation> ParseCommandLine(const Command& root, int argc, const char* const* argv);

// Setters for the usual cases. The target must outlive them.
Setter Into(std::string& target);
Setter Into(bool& target);
Setter Append(std::vector<std::string>& target);

template <typename Target, typename Parser>
Setter Into(Target& target, Parser parse) {
  return [&target, parse](const std::string& text) -> absl::Status {
    ASSIGN_OR_RETURN(target, parse(text));
    return absl::OkStatus();
  };
}

// Sets each of `flags` that is not in `given` from its variable: --state-dir from `prefix` +
// "STATE_DIR". Those that it sets are added to `given`.
absl::Status ApplyEnvironment(const std::vector<Flag>& flags, const std::string& prefix,
                              std::vector<std::string>& given);

// The same from TOML, where the key is state-dir or state_dir. An unknown key is an error.
absl::Status ApplyToml(const std::vector<Flag>& flags, const std::string& text,
                       const std::vector<std::string>& given);
absl::Status ApplyTomlFile(const std::vector<Flag>& flags, const std::string& path,
                           const std::vector<std::string>& given);

// For --help. `path` is the words that name the command.
std::string HelpText(const Command& command, const std::optional<Command>& topic,
                     const std::string& path);
// Those that no topic describes.
std::vector<Flag> CommonFlags(const Command& command);

// In roff, for section 1.
std::string ManualPage(const Command& root);

std::string BashCompletion(const Command& root);

}  // namespace gpuferry
