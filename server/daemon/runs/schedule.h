#pragma once

#include <optional>
#include <random>
#include <set>
#include <string>

#include "gpuferry/v1/run.pb.h"
#include "lib/base/status.h"

namespace gpuferry {

// A spec to run at an interval. When it falls due, each of its GPUs gets one run, as soon as that
// GPU is idle. Missed runs do not accumulate. Times are seconds on any one clock.
class Schedule {
 public:
  // "1h" for a check, or "1d:RECIPE", "1d:EXPERIMENT" or "1d:SPEC-FILE".
  static absl::StatusOr<Schedule> Parse(const std::string& text);

  const v1::RunSpec& spec() const { return spec_; }
  // In exclusive-process mode a job that starts during a run fails, so the spec has to ask for such
  // a GPU in its `gpus`.
  bool Covers(const v1::Device& device) const;

  // `last_run` is when it last ran, so that restarts neither skip a run nor add one.
  void Start(double now, std::optional<double> last_run, uint64_t seed);

  // Makes a schedule of checks fall due by then at the latest.
  void RecheckBy(double time);

  // When the GPUs should next be probed.
  double NextProbe(double last_probe) const;

  // The run to make now, given the GPUs that the spec covers as they were just seen.
  // If the host has `lost_gpus` that no check has recorded, a check is due even if no GPU is free.
  std::optional<v1::RunSpec> Due(double now, const std::vector<v1::Device>& devices,
                                 bool lost_gpus = false);

  // Records how a run from Due ended. One that yielded to another process stays pending.
  void Ended(const v1::RunSpec& spec, v1::RunState state);

 private:
  // From 0 to a tenth of the interval, so that hosts started together do not stay synchronised.
  double Jitter();

  v1::RunSpec spec_;
  double interval_ = 0;
  double due_ = 0;
  std::set<std::string> pending_gpus_;
  // Those whose occupancy was unknown at the last probe.
  std::set<std::string> unknown_gpus_;
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace gpuferry
