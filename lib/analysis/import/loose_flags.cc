#include "lib/analysis/import/loose_flags.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <cstdlib>

namespace gpuferry::import {
namespace {

std::string WithoutDashes(const std::string& word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

bool LooseFlags::Has(const std::string& name) const {
  return std::ranges::any_of(arguments_, [&](const std::string& word) {
    return absl::EqualsIgnoreCase(WithoutDashes(word.substr(0, word.find('='))), name);
  });
}

std::optional<std::string> LooseFlags::Text(const std::string& name) const {
  const std::optional<Match> match = LastStartingWith(name);
  if (!match) return std::nullopt;
  if (!match->rest.empty()) return match->rest.substr(1);
  return match->position + 1 < arguments_.size() ? arguments_[match->position + 1] : "";
}

int64_t LooseFlags::Number(const std::string& name) const {
  const std::optional<Match> match = LastStartingWith(name);
  if (!match) return 0;
  return std::strtoll(match->rest.substr(match->rest.starts_with('=') ? 1 : 0).c_str(), nullptr,
                      10);
}

std::optional<LooseFlags::Match> LooseFlags::LastStartingWith(const std::string& name) const {
  for (size_t i = arguments_.size(); i > 0; --i) {
    const std::string word = WithoutDashes(arguments_[i - 1]);
    if (absl::StartsWithIgnoreCase(word, name)) return Match{i - 1, word.substr(name.size())};
  }
  return std::nullopt;
}

}  // namespace gpuferry::import
