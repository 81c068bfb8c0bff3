#pragma once

#include <memory>

#include "common/flags/command_line.h"
#include "gpuferry/v1/spec.pb.h"

namespace gpuferry {

// The flags that describe a run. What a flag means depends on the experiment, so their values are
// kept until that is known.
class SpecFlags {
 public:
  // The flags of the named experiments. They refer to this object.
  std::vector<Flag> For(const std::vector<std::string>& experiments);
  // The same for every experiment, with WHAT and --spec.
  std::vector<Flag> ForAnyRun();

  void set_what(std::string what) { what_ = std::move(what); }

  // The experiment, recipe or spec file, with the flags in place of its fields.
  absl::StatusOr<v1::RunSpec> Build() const;

 private:
  absl::StatusOr<v1::RunSpec> Base() const;

  std::string what_;
  std::string file_;
  std::vector<std::pair<size_t, std::string>> given_;
};

}  // namespace gpuferry
