#include "server/experiments/pipelines/model.h"

#include <algorithm>
#include <array>
#include <limits>

namespace gpuferry {
namespace {

struct Engine {
  uint32_t done = 0;
  // The share of its present job that is left; 0 when idle.
  double left = 0;

  bool busy() const { return left > 0; }
  void StartIf(bool ready) { left = ready && !busy() ? 1 : left; }
};

}  // namespace

double IdealSeconds(const Phases& p, uint32_t jobs) {
  return p.send + p.compute + p.receive + (jobs - 1) * std::max({p.send, p.compute, p.receive});
}

double PipelinedSeconds(const Phases& p, uint32_t jobs, uint32_t depth) {
  std::array<Engine, 3> engines;
  auto& [send, compute, receive] = engines;
  double now = 0;
  while (receive.done < jobs) {
    receive.StartIf(receive.done < compute.done && !(p.copies_take_turns && send.busy()));
    compute.StartIf(compute.done < send.done && compute.done < receive.done + depth);
    send.StartIf(send.done < std::min(jobs, compute.done + depth) &&
                 !(p.copies_take_turns && receive.busy()));

    const bool duplex = send.busy() && receive.busy();
    const std::array<double, 3> whole = {duplex ? p.send_in_duplex : p.send, p.compute,
                                         duplex ? p.receive_in_duplex : p.receive};
    double step = std::numeric_limits<double>::infinity();
    for (size_t i = 0; i < engines.size(); ++i) {
      if (engines.at(i).busy()) step = std::min(step, engines.at(i).left * whole.at(i));
    }
    now += step;
    for (size_t i = 0; i < engines.size(); ++i) {
      Engine& engine = engines.at(i);
      if (!engine.busy()) continue;
      engine.left = engine.left * whole.at(i) <= step ? 0 : engine.left - step / whole.at(i);
      if (engine.left <= 0) engine = {.done = engine.done + 1};
    }
  }
  return now;
}

double InPlaceSeconds(const Phases& p, uint32_t jobs, double reads) {
  return jobs * std::max({p.send * reads, p.compute, p.receive});
}

}  // namespace gpuferry
