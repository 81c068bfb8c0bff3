#pragma once

#include "server/experiments/core/experiment.h"
#include "server/experiments/pipelines/candidates.h"
#include "server/experiments/pipelines/model.h"

namespace gpuferry {

// Measures overlap strategies against each other on one piece of work.
class StrategyBench {
 public:
  enum class Duplex { kMeasure, kLeaveOut };

  StrategyBench(RunContext& context, const Work& work)
      : context_(context),
        work_(work),
        problem_(context.gpu, context.host, work.WithCheckableOutput()),
        streams_(context.gpu) {}

  // The memory that measuring the candidates on this work takes.
  static ResourceNeeds MemoryNeeds(const Work& work, const std::vector<Candidate>& candidates);

  const Work& work() const { return work_; }

  // Makes the synthetic kernel take this long for one job on resident data, or as near as it can.
  absl::Status SetKernelSeconds(double target);

  // Measures and reports one job's phases, each alone.
  absl::StatusOr<Phases> MeasurePhases(Duplex duplex);

  // All the jobs under one strategy, for the host clock.
  absl::StatusOr<Case> CaseFor(const Candidate& candidate);

  // Measures the candidates together. Given the phases, it adds the model's figures.
  absl::StatusOr<Measurements> Measure(const std::vector<Candidate>& candidates,
                                       const Phases* phases);

  // Adds a timeline to each candidate's measurement. Timing events slow a pass, so it comes from
  // extra passes, of which the nearest to the measured time is kept. Of one strategy's settings
  // in one memory, only the fastest is traced.
  absl::Status Trace(const std::vector<Candidate>& candidates, Measurements& measured);

 private:
  // One phase of one job, for the device clock.
  absl::StatusOr<Case> PhaseCase(v1::Phase phase);
  absl::Status Verify(const Candidate& candidate);
  absl::Status VerifyLoaded(v1::Phase loaded, const Background& background);
  void PrefetchManagedToHost(const Work& work);
  void AddModel(const Candidate& candidate, Phases phases, v1::Measurement& measurement) const;

  RunContext& context_;
  Work work_;
  Problem problem_;
  StreamSet streams_;
};

}  // namespace gpuferry
