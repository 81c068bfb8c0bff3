#pragma once

#include <absl/time/time.h>

namespace gpuferry {

// Time, behind an interface so that a test can move it.
class Clock {
 public:
  virtual ~Clock() = default;

  // Seconds on a monotonic clock.
  virtual double Now() const = 0;
  // The calendar's time, which can jump.
  virtual absl::Time WallTime() const = 0;
  virtual void Sleep(double seconds) = 0;
};

Clock& SystemClock();

}  // namespace gpuferry
