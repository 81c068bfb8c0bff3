// A recording's start-up, loop and end, and whether the loop can speak for the whole program.
#pragma once

#include <optional>

#include "lib/analysis/trace/steps.h"
#include "lib/analysis/trace/timeline.h"

namespace gpuferry::trace {

// The share of the time from which copies are a problem.
inline constexpr double kProblemShare = 0.05;

// A stretch of the program: a loop's steady steps, or else all of it as one step.
struct Stretch {
  Step all;
  size_t count = 1;
  // The step of median duration.
  Step typical;
};

struct Phases {
  // What a diagnosis describes.
  const Stretch& described() const { return loop_speaks && loop ? *loop : whole; }
  bool other_copies_matter() const {
    return Seconds(other_copying) >= kProblemShare * Seconds(whole.all.duration());
  }

  Stretch whole;
  std::optional<Stretch> loop;
  bool loop_speaks = false;
  // The copies before and after the loop that are unlike its own, such as of a model's weights, and
  // their time while no kernel ran.
  std::vector<CopySpan> other_copies;
  Nanos other_copying = 0;
};

Phases FindPhases(const Trace& trace, const CallSequence& sequence, const Timeline& timeline);

}  // namespace gpuferry::trace
