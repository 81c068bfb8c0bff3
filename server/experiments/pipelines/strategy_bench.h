#pragma once

#include "server/experiments/core/experiment.h"
#include "server/experiments/pipelines/model.h"
#include "server/experiments/pipelines/strategies.h"

namespace gpuferry {

struct Candidate {
  v1::Strategy strategy;
  uint32_t jobs;
  // Streams or ring slots; 0 for the strategy's default.
  uint32_t width = 0;

  bool operator==(const Candidate&) const = default;
};

// Measures overlap strategies against each other on one piece of work.
class StrategyBench {
 public:
  enum class Duplex { kMeasure, kLeaveOut };

  StrategyBench(RunContext& context, const Work& work)
      : context_(context),
        work_(work),
        problem_(context.gpu, context.host, work.WithCheckableOutput()),
        streams_(context.gpu) {}

  // The memory that measuring `strategies` on this work takes.
  static ResourceNeeds MemoryNeeds(const Work& work, const std::vector<v1::Strategy>& strategies);

  const Work& work() const { return work_; }
  void set_rounds(uint32_t rounds) { work_.rounds = rounds; }

  // Measures and reports one job's phases, each alone.
  absl::StatusOr<Phases> MeasurePhases(Duplex duplex);
  // One phase of one job, for the device clock.
  absl::StatusOr<Case> PhaseCase(v1::Phase phase);

  // All the jobs under one strategy, for the host clock.
  absl::StatusOr<Case> CaseFor(const Candidate& candidate);

  // Measures the candidates together. Given the phases, it adds the model's figures.
  absl::StatusOr<Measurements> Measure(const std::vector<Candidate>& candidates,
                                       const Phases* phases);

  // Adds a timeline to each candidate's measurement. Timing events slow a pass, so it comes from
  // extra passes, of which the nearest to the measured time is kept. Of one strategy at several
  // widths, only the last is traced.
  absl::Status Trace(const std::vector<Candidate>& candidates, Measurements& measured);

 private:
  absl::Status Verify(const Candidate& candidate);
  absl::Status VerifyLoaded(v1::Phase loaded, const Background& background);
  void PrefetchManagedToHost(const Work& work);
  void AddModel(const Candidate& candidate, const Phases& phases,
                v1::Measurement& measurement) const;

  RunContext& context_;
  Work work_;
  Problem problem_;
  StreamSet streams_;
};

}  // namespace gpuferry
