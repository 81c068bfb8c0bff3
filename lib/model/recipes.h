// Named specs that repeat well-known experiments.
#pragma once

#include <span>
#include <string_view>

#include "gpuferry/v1/spec.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

struct Recipe {
  std::string_view name;
  std::string_view question;
  // What it runs, in words.
  std::string_view setup;
  // As in a spec file.
  const char* json;

  v1::RunSpec make() const;
};

std::span<const Recipe> Recipes();

absl::StatusOr<const Recipe*> FindRecipe(std::string_view name);

// The recipe that `spec` names, with the fields set in `spec` in place of its own. A spec that
// names none comes back unchanged.
absl::StatusOr<v1::RunSpec> ExpandRecipe(const v1::RunSpec& spec);

// Puts every field that is set in `changes` in place of the same field of `message`, field by
// field within nested messages. A list replaces a list, and a field replaces those that say the
// same thing in another way, as `shapes` does `sizes`.
void Overlay(const google::protobuf::Message& changes, google::protobuf::Message& message);

}  // namespace gpuferry
