// The command-line flags that set the fields of a spec.
#pragma once

#include <span>
#include <string_view>

#include "gpuferry/v1/terms.pb.h"

namespace gpuferry {

// How a flag's value is read, and what --help calls it. Sizes and counts set integer fields;
// number, time and rate set doubles; a name or a list sets enums or strings; a trace sets a
// profile. A field that is not repeated refuses a second value.
enum class ValueKind {
  kName,
  kList,
  kPath,
  kTrace,
  kSize,
  kSizes,
  kCount,
  kCounts,
  kNumber,
  kTime,
  kTimes,
  kRate,
  kLabel
};

struct SpecFlag {
  std::string_view name;
  ValueKind kind;
  std::string_view help;
  // Set for a switch, which stands for this value. Turned off, it leaves the field at its default.
  std::string_view implied_value;
  bool required = false;
};

// A flag, and the number of the proto field that it sets.
struct FieldFlag {
  int field;
  SpecFlag flag;
  // Optional: the field that takes its place if there are several values.
  int list_field = 0;
};

struct ExperimentCommandLine {
  // The fields are those of the experiment's own spec message.
  std::span<const FieldFlag> flags;
  std::string_view summary;
  std::string_view examples;
};

ExperimentCommandLine CommandLineOf(v1::Experiment experiment);

}  // namespace gpuferry
