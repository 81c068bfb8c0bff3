#include "lib/base/clock.h"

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
  // absl::Now extrapolates from the cycle counter, and so follows a jump only seconds later.
  absl::Time WallTime() const override {
    return absl::FromChrono(std::chrono::system_clock::now());
  }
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
