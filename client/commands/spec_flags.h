#pragma once

#include "gpuferry/v1/spec.pb.h"
#include "lib/flags/command_line.h"

namespace gpuferry {

// The flags that describe a run. What a flag means depends on the experiment, so their values are
// kept until that is known.
class SpecFlags {
 public:
  // The flags of one experiment; or, if it is unspecified, those of all, with WHAT and --spec to
  // choose one. They refer to this object. `reserved` is a name that the command uses for something
  // else; another flag has to set its field.
  std::vector<Flag> For(v1::Experiment experiment, std::string_view reserved = "");

  // Gives a command that has the flags of all a page of help for each experiment and recipe.
  void AddTopics(Command& command) const;

  // The experiment, recipe or spec file, with the flags in place of its fields.
  absl::StatusOr<v1::RunSpec> Build() const;

  // Refuses a spec from Build that lacks a required flag.
  absl::Status CheckComplete(const v1::RunSpec& spec) const;

  // A daemon's refusal of a spec begins with the name of a field. This names its flag instead,
  // unless the field came from a spec file.
  std::string InTermsOfFlags(const std::string& refusal, const v1::RunSpec& spec) const;

 private:
  std::vector<Command> Topics() const;
  bool WasGiven(std::string_view flag) const;
  absl::StatusOr<v1::RunSpec> Base() const;

  std::string reserved_;
  std::string what_;
  std::string file_;
  // The name and the value of each flag that was given.
  std::vector<std::pair<std::string_view, std::string>> given_;
};

}  // namespace gpuferry
