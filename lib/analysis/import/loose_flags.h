// A command line as the CUDA samples read it. A name has any case, and any number of dashes or
// none. Unknown words are ignored, and the last word that matches wins.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gpuferry::import {

// Each `name` is in lower case.
class LooseFlags {
 public:
  explicit LooseFlags(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {}

  // Whether a word is the name, with or without "=VALUE".
  bool Has(const std::string& name) const;

  // What follows the name and any one character. The samples skip that character even if it ends
  // the word, which takes them into the next one, so "--memory pageable" works too.
  std::optional<std::string> Text(const std::string& name) const;

  // The digits after the name and an optional "=", or 0. These never come from the next word.
  int64_t Number(const std::string& name) const;

 private:
  struct Match {
    size_t position;
    std::string rest;
  };
  std::optional<Match> LastStartingWith(const std::string& name) const;

  std::vector<std::string> arguments_;
};

}  // namespace gpuferry::import
