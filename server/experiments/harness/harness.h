// The harness alone owns clocks, warm-up, sampling and statistics.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpuferry/v1/measurement.pb.h"
#include "gpuferry/v1/spec.pb.h"
#include "lib/base/status.h"
#include "server/gpu/gpu.h"
#include "server/gpu/host.h"

namespace gpuferry {

using Measurements = std::vector<v1::Measurement>;

// Where an experiment's results go, and how it learns that it should stop.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // Fills in the experiment and the GPU, and sends them on.
  virtual void Report(const Measurements& measurements) = 0;

  // Sends a heartbeat. An error, such as a cancellation, means that the run must end with it.
  virtual absl::Status Checkpoint() = 0;
};

// Starts traffic, which flows until the result is released.
using Background = std::function<std::vector<Traffic>()>;

struct Case {
  // Says which case this is. The harness adds the clock and the results.
  v1::Measurement label;
  // If not empty, the case is skipped: this says why the hardware cannot do it.
  std::string skip_reason;
  // Runs the case once on fresh input and poisoned output, and checks the result. Wrong data is
  // DATA_LOSS. It also loads the kernels: lazy loading would block behind a closed gate.
  std::function<absl::Status()> verify;
  // One repetition. It may leave work on `stream`, which the harness waits for.
  std::function<absl::Status()> run;
  Stream stream;
  // Optional and untimed, before each sample. A case that has one is not repeated within a sample.
  std::function<void()> reset;
  // Optional: traffic that flows during each sample.
  Background background;
  // Optional: repetitions in a sample. The default, also used if these would take over 40 ms, fills
  // a millisecond. The device clock allows at most 128. Measurement.repeats says how many were
  // made.
  uint32_t repeats = 0;
  // Optional: a sample has at least this many, however long they take.
  uint32_t fewest_repeats = 1;
};

class Harness {
 public:
  Harness(Gpu& gpu, Host& host, Reporter& reporter, v1::Sampling sampling);

  // Verifies the cases, then interleaves their samples, so that a change in load affects all
  // equally. A case with wrong data is reported here, and its error returned.
  absl::StatusOr<Measurements> Measure(const std::vector<Case>& cases, v1::Clock clock) {
    return Measure(cases, clock, sampling_);
  }
  // The same with three samples, to rank candidates.
  absl::StatusOr<Measurements> MeasureQuickly(const std::vector<Case>& cases, v1::Clock clock);
  // A second measurement, in which each case takes at least `seconds` however soon it settles.
  absl::StatusOr<Measurements> Remeasure(const std::vector<Case>& cases, v1::Clock clock,
                                         double seconds);

  // A measurement from one host-clock sample, for work that can be done only once.
  static v1::Measurement FromOneSample(v1::Measurement label, double seconds);

  // Whether the gate kept timing out, so that device-clock figures include the time to queue work.
  bool gate_failed() const { return gate_failed_; }

 private:
  struct Series;

  absl::StatusOr<Measurements> Measure(const std::vector<Case>& cases, v1::Clock clock,
                                       const v1::Sampling& sampling, bool until_settled = true);
  absl::Status Verify(const Case& subject, v1::Clock clock);
  absl::Status WarmUp(Series& series, v1::Clock clock);
  absl::Status AddSample(Series& series, v1::Clock clock);
  absl::StatusOr<double> Time(const Case& subject, uint32_t repeats, v1::Clock clock);

  Gpu& gpu_;
  Host& host_;
  Reporter& reporter_;
  v1::Sampling sampling_;
  Owned<Event> start_;
  Owned<Event> end_;
  bool gate_failed_;
};

}  // namespace gpuferry
