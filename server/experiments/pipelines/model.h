// Predicts a pipeline's time from its phases measured alone.
#pragma once

#include <cstdint>

namespace gpuferry {

// Seconds for one job.
struct Phases {
  double send = 0;
  double compute = 0;
  double receive = 0;
  // The two copies while the other direction is busy.
  double send_in_duplex = 0;
  double receive_in_duplex = 0;
  // Whether one copy engine has to do both.
  bool copies_take_turns = false;
};

// The textbook figure: one of each phase, and the longest once more for each further job.
double IdealSeconds(const Phases& phases, uint32_t jobs);

// Three engines that take jobs in order, with at most `depth` jobs between one and the next, and
// with each copy slowed for as long as the other runs.
double PipelinedSeconds(const Phases& phases, uint32_t jobs, uint32_t depth);

// A kernel on mapped memory, which fetches its inputs `reads` times.
double InPlaceSeconds(const Phases& phases, uint32_t jobs, double reads);

}  // namespace gpuferry
