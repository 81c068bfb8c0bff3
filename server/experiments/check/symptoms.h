// All that is wrong with a GPU in a check, before anything is excused.
#pragma once

#include "server/experiments/check/path.h"

namespace gpuferry {

struct Symptom {
  enum Kind {
    // The pinned figures are low, against each of these.
    kUnderRange,
    kUnderFloor,
    kUnderSibling,
    kUnderPast,
    kSlowDirection,
    kSlowPageable,
    // Other work cannot cause the rest.
    kBadLink,
    kReported,
    // There is nothing to judge the figures by.
    kUnjudged,
  };

  bool is_low_figure() const { return kind <= kUnderPast; }
  bool rests_on_figures() const { return kind <= kSlowPageable; }

  Kind kind;
  // For a low figure: a clause for the verdict's sentence, and the figure divided by the level
  // below which it fails.
  std::string words;
  double margin = 1;
  // For the others. One that has a code gets a finding of its own.
  WarningSign sign;
};

struct Examination {
  Figures figures;
  PathJudgement path;
  std::optional<v1::UsualLevel> usual;
  std::vector<Symptom> symptoms;
  // With a symptom of kUnderSibling.
  std::optional<Rates> faster_sibling;
  // Whether most samples were low and some were not, which is no symptom.
  bool contended = false;
};

// Against the GPU's path, the daemon's floors, its siblings and its past.
Examination Examine(const Evidence& evidence);

}  // namespace gpuferry
