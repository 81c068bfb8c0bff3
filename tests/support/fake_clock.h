#pragma once

#include <absl/time/clock.h>

#include "lib/base/clock.h"

namespace gpuferry {

// Moves only when it is told to, or when something sleeps on it.
class FakeClock final : public Clock {
 public:
  double Now() const override { return elapsed_; }
  absl::Time WallTime() const override { return start_ + absl::Seconds(elapsed_); }
  void Sleep(double seconds) override { elapsed_ += seconds; }
  // Moves only the wall clock.
  void Jump(double seconds) { start_ += absl::Seconds(seconds); }

 private:
  absl::Time start_ = absl::Now();
  double elapsed_ = 0;
};

}  // namespace gpuferry
