// Plays a program's step: real copies, a spinning kernel for each of its kernels, and a spinning
// CPU for the host's own work.
#pragma once

#include <map>

#include "server/experiments/core/experiment.h"
#include "server/experiments/pipelines/pipeline.h"
#include "server/experiments/steps/step_plan.h"

namespace gpuferry {

// The sizes of the buffers that some plans share. Sends use the start of each, and receives the
// rest. Copies take their places in turn, and wrap round if a step moves a great deal.
struct StepLayout {
  static StepLayout Of(const std::vector<StepPlan>& plans);

  void AddTo(ResourceNeeds& needs) const;

  uint64_t send_bytes = 0;
  uint64_t receive_bytes = 0;
  uint64_t fresh_bytes = 0;
  // Steps take turns with this many pageable buffers, so that the CPU's cache does not hold them.
  uint64_t pageable_buffers = 0;
  bool pinned = false;
};

// A step that leaves work running is timed with the next ones, or their overlap would be missed.
uint32_t StepsInSample(const StepPlan& plan);

class StepPlayer {
 public:
  StepPlayer(RunContext& context, const StepLayout& layout, v1::Framework framework);

  absl::Status Allocate();

  // For the host clock; a repetition is one step. The plan must outlive the case.
  Case CaseFor(const StepPlan& plan, v1::Measurement label);

  // One step's timeline. Timing events slow a step, so the figures are measured without them.
  absl::StatusOr<std::vector<v1::PhaseSpan>> Trace(const StepPlan& plan);

 private:
  struct Script;
  struct Pass;

  Script ScriptOf(const StepPlan& plan);
  absl::Status Verify(Script& script);
  absl::Status Play(Script& script, const Pass& pass);
  void Wait(Script& script, size_t index);
  absl::Status Issue(Script& script, size_t index, const Pass& pass);
  absl::Status Copy(Script& script, size_t index, Stream stream, const Pass& pass);
  // The event of the operation that this one waits for.
  std::optional<Event> Awaited(const Script& script, size_t index);
  Event EventOf(const Script& script, size_t index, uint64_t steps_ago);
  Span HostSide(const Script& script, size_t index, const Pass& pass) const;

  Gpu& gpu_;
  Host& host_;
  Reporter& reporter_;
  StepLayout layout_;
  Pages pages_;
  StreamSet streams_;
  Buffer device_;
  Buffer pinned_;
  Buffer pageable_;
};

}  // namespace gpuferry
