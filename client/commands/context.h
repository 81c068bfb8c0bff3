// What every command shares: the global options, and the ways to print and to end.
#pragma once

#include "lib/connect/connection.h"
#include "lib/flags/command_line.h"
#include "lib/output/formats/outputs.h"
#include "lib/output/text/terminal.h"

namespace gpuferry {

enum ExitStatus : int {
  kExitFine = 0,
  kExitVerdict = 1,
  kExitBadInput = 2,
  kExitUnreachable = 3,
  kExitRunFailed = 4,
  kExitBusy = 5,
};

ExitStatus ExitStatusOf(const absl::Status& error);
ExitStatus ExitStatusOf(const v1::Run& run, bool strict);

// To standard output, at once. If that fails, so does the program.
void Print(const std::string& text);

struct Context {
  connect::ConnectOptions connect;
  const output::Format* format = &output::DefaultFormat();
  bool strict = false;
  bool details = false;
  // Unset: on a terminal only.
  std::optional<bool> plot;
  std::string config;
  std::string result_dir;
  // The words after "--", for a command that runs a program.
  std::vector<std::string> program;
  output::Terminal out;
  output::Terminal err;

  // As ConnectTo, but to a private daemon if there is no other.
  absl::StatusOr<std::unique_ptr<connect::Connection>> Connect(
      connect::ConnectPurpose purpose) const;

  // As in output_file.h. The files that the global options name are inputs too.
  absl::Status CheckOutputs(const std::vector<std::string>& outputs,
                            std::vector<std::string> inputs) const;

  // In the chosen format, or into `result_dir`.
  void Show(const output::Output& output) const;
};

// Warns on standard error if the daemon's history is not in order.
absl::StatusOr<std::unique_ptr<connect::Connection>> ConnectTo(
    const connect::ConnectOptions& options, connect::ConnectPurpose purpose);

// To standard error: "label: text", escaped. Nothing if the text is empty.
void PrintLine(std::string_view label, const std::string& text);
// Parses --result-dir. From then on, those lines also go to a file there, since standard error may
// be shared with the user's program.
absl::StatusOr<std::string> UseResultDir(const std::string& folder);
// To standard error: the cause, whose fault a failed run was, and any hint.
void PrintError(const absl::Status& error);
void PrintError(const v1::RunError& error);

// Runs by id from the daemon, where "last" is the newest, or from files. A trace gives its
// diagnosis. It connects only if it has to.
class RunSource {
 public:
  explicit RunSource(const Context& context) : context_(context) {}

  // Whether it names a file or a folder, and not a stored run.
  static bool IsFile(const std::string& id_or_file);
  // The files that loading these would read.
  static std::vector<std::string> FilesOf(const std::vector<std::string>& names);

  absl::StatusOr<connect::Connection*> connection();
  absl::StatusOr<std::string> ResolveId(const std::string& id);
  absl::StatusOr<v1::Run> Load(const std::string& id_or_file);

 private:
  const Context& context_;
  std::unique_ptr<connect::Connection> connection_;
};

// Shows a run as it happens, in the context's format, and returns its exit status. `follow` starts
// or finds the run.
absl::StatusOr<int> ShowRunLive(
    const Context& context,
    const std::function<absl::StatusOr<v1::Run>(const connect::RunListener&)>& follow);

}  // namespace gpuferry
