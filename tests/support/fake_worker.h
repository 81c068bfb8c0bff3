// Scripted workers, for tests of the daemon that need no process and no real time.
#pragma once

#include <deque>

#include "lib/base/clock.h"
#include "server/daemon/runs/run_observer.h"
#include "server/daemon/runs/worker_process.h"

namespace gpuferry {

// The script that every worker from `launcher()` follows, and what they were asked.
struct FakeWorkers {
  explicit FakeWorkers(Clock& time) : clock(time) {}

  WorkerLauncher launcher();
  // Adds a reply in proto JSON, with single quotes for double ones.
  void Say(std::string json);

  Clock& clock;
  // One is given for each poll. With none left, a worker is silent, and the clock moves.
  std::deque<worker::v1::Reply> replies;
  // Once the replies have run out, the worker exits with this status from waitpid.
  std::optional<int> crash;
  bool answers_cancel = true;
  bool survives_kill = false;

  int launched = 0;
  int killed = 0;
  std::vector<worker::v1::Request> requests;
};

// Records what it is told.
struct FakeObserver final : RunObserver {
  void OnQueue(size_t /*waiting*/, bool /*running*/) override {}
  void OnRunEnded(const v1::RunSpec& /*spec*/, const v1::Ended& /*ended*/,
                  double /*seconds*/) override {}
  void OnWorkerLost(WorkerLoss loss) override { losses.push_back(loss); }

  std::vector<WorkerLoss> losses;
};

}  // namespace gpuferry
