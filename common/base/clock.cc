#include "common/base/clock.h"

#include <absl/time/clock.h>

#include <chrono>
#include <thread>

namespace gpuferry {
namespace {

class RealClock final : public Clock {
 public:
  double Now() const override {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
  }
  absl::Time WallTime() const override { return absl::Now(); }
  void Sleep(double seconds) override {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  }
};

}  // namespace

Clock& SystemClock() {
  static RealClock clock;
  return clock;
}

}  // namespace gpuferry
