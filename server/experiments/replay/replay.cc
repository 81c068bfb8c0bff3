#include <algorithm>
#include <span>

#include "lib/model/fixes.h"
#include "server/experiments/core/spec_rules.h"
#include "server/experiments/harness/data_check.h"
#include "server/experiments/replay/findings.h"
#include "server/experiments/steps/step_player.h"

namespace gpuferry {
namespace {

// From the simplest to the most involved.
constexpr std::array kFixes = {v1::FIX_NONE,  v1::FIX_ACCELERATE, v1::FIX_PACK,  v1::FIX_PIN,
                               v1::FIX_STAGE, v1::FIX_ASYNC,      v1::FIX_AHEAD, v1::FIX_ALL};
// The time that sampling aims at, for all cases together.
constexpr double kSamplingSeconds = 8;
// A profiler's cost below this share of the step needs no replay of its own.
constexpr double kNegligibleCost = 0.01;
constexpr uint64_t kPinningSampleBytes = 32 * kMiB;

// The profile as it is, and under each of the fixes that applies.
std::vector<StepPlan> PlansOf(const v1::Profile& profile, v1::Framework framework,
                              std::span<const v1::Fix> fixes) {
  uint64_t bytes = 0;
  for (const v1::Operation& operation : profile.operations()) bytes += operation.bytes();
  std::vector<StepPlan> plans;
  const auto add = [&](v1::Fix fix, StepPlan plan) -> v1::Measurement& {
    plan.label.set_fix(fix);
    plan.label.set_bytes(bytes);
    if (plan.pinned_bytes > 0) plan.label.set_pinned_bytes(plan.pinned_bytes);
    return plans.emplace_back(std::move(plan)).label;
  };
  if (ProfilerSeconds(profile) > kNegligibleCost * profile.step_seconds())
    add(v1::FIX_NONE, RecordedPlan(profile)).set_profiled(true);
  for (const v1::Fix fix : fixes) {
    if (std::optional<StepPlan> plan = PlanOf(profile, framework, fix)) add(fix, *std::move(plan));
  }
  return plans;
}

std::vector<StepPlan> PlansOf(const v1::ReplaySpec& spec) {
  return PlansOf(spec.profile(), spec.framework(), kFixes);
}

// What is done once is not worth pinning or reordering.
std::vector<StepPlan> PlansOutsideLoop(const v1::ReplaySpec& spec) {
  if (!spec.has_outside_loop()) return {};
  std::vector<StepPlan> plans =
      PlansOf(spec.outside_loop(), spec.framework(), std::array{v1::FIX_NONE, v1::FIX_ACCELERATE});
  for (StepPlan& plan : plans) plan.label.set_outside_loop(true);
  return plans;
}

absl::Status CheckOperation(const v1::Operation& op, const v1::Profile& profile, int index) {
  RETURN_IF_ERROR(CheckChoice("kind", op.kind()));
  RETURN_IF_ERROR(CheckRange("host_seconds", op.host_seconds(), 0, kLongestStepSeconds));
  RETURN_IF_ERROR(CheckRange("profiler_seconds", op.profiler_seconds(), 0, op.host_seconds()));
  RETURN_IF_ERROR(CheckRange("pageable_seconds", op.pageable_seconds(), 0, op.host_seconds()));
  RETURN_IF_ERROR(CheckRange("staging_seconds", op.staging_seconds(), 0, op.pageable_seconds()));
  RETURN_IF_ERROR(
      CheckRange("staging_bytes", static_cast<double>(op.staging_bytes()), 0, kMostCopyBytes));
  RETURN_IF_ERROR(CheckRange("refill_seconds", op.refill_seconds(), 0, op.pageable_seconds()));
  RETURN_IF_ERROR(CheckRange("gpu_seconds", op.gpu_seconds(), 0, kLongestStepSeconds));
  RETURN_IF_ERROR(CheckRange("stream", op.stream(), 0, kMostProfileStreams - 1));
  if (op.has_after()) {
    const int count = profile.operations_size();
    RETURN_IF_ERROR(CheckRange("after", op.after(), 1, count + index));
    const int source = (index + count - static_cast<int>(op.after())) % count;
    if (profile.operations(source).kind() == v1::OPERATION_KIND_WAIT)
      return BadInput("after: it names a wait");
  }
  const bool receive = op.kind() == v1::OPERATION_KIND_RECEIVE;
  if (op.fresh() && !(receive && op.memory() == v1::MEMORY_PAGEABLE))
    return BadInput("fresh: only a receive into pageable memory takes it");
  if (!receive && op.kind() != v1::OPERATION_KIND_SEND)
    return op.bytes() == 0 ? absl::OkStatus() : BadInput("bytes: only a copy takes it");
  RETURN_IF_ERROR(CheckRange("bytes", static_cast<double>(op.bytes()), 1, kMostCopyBytes));
  return CheckChoice("memory", op.memory(), {v1::MEMORY_PAGEABLE, v1::MEMORY_PINNED});
}

absl::Status CheckProfile(const std::string& name, const v1::Profile& profile) {
  if (std::ranges::count(profile.operations(), v1::OPERATION_KIND_WAIT, &v1::Operation::kind) ==
      profile.operations_size())
    return BadInput("{}: it has no operations that do work", name);
  if (profile.operations_size() > kMostOperations)
    return BadInput("{}: it has over {} operations", name, FormatCount(kMostOperations));
  RETURN_IF_ERROR(
      CheckRange(name + ".step_seconds", profile.step_seconds(), 1e-9, kLongestStepSeconds));
  RETURN_IF_ERROR(CheckRange(name + ".rest_seconds", profile.rest_seconds(), 0, 1e10));
  if (profile.has_steps())
    RETURN_IF_ERROR(CheckRange(name + ".steps", profile.steps(), 1e-12, 1e12));
  double host_seconds = 0;
  std::array<double, kMostProfileStreams> stream_seconds{};
  for (int i = 0; i < profile.operations_size(); ++i) {
    const v1::Operation& op = profile.operations(i);
    if (const absl::Status status = CheckOperation(op, profile, i); !status.ok())
      return BadInput("{}.operations[{}].{}", name, i, MessageOf(status));
    host_seconds += op.host_seconds();
    stream_seconds.at(op.stream()) += op.gpu_seconds();
  }
  if (std::ranges::none_of(profile.operations(), &v1::Operation::bytes) &&
      std::ranges::any_of(profile.operations(), &v1::Operation::staging_bytes))
    return BadInput("{}: it has staging_bytes, and no copy", name);
  if (std::max(host_seconds, std::ranges::max(stream_seconds)) > kLongestStepSeconds)
    return BadInput("{}: its operations take over {}", name, FormatSeconds(kLongestStepSeconds));
  return absl::OkStatus();
}

absl::Status Resolve(v1::RunSpec& run, const SpecContext& /*context*/) {
  v1::ReplaySpec& spec = *run.mutable_replay();
  if (!spec.has_framework()) spec.set_framework(v1::FRAMEWORK_CUDA);
  if (!spec.has_what_if()) spec.set_what_if(false);
  RETURN_IF_ERROR(CheckChoice("framework", spec.framework()));
  RETURN_IF_ERROR(CheckProfile("profile", spec.profile()));
  if (spec.has_outside_loop()) RETURN_IF_ERROR(CheckProfile("outside_loop", spec.outside_loop()));
  if (!run.sampling().has_min_samples()) {
    double round_seconds = 0;
    for (const StepPlan& plan : PlansOf(spec))
      round_seconds += StepsInSample(plan) * spec.profile().step_seconds();
    run.mutable_sampling()->set_min_samples(
        static_cast<uint32_t>(std::clamp(kSamplingSeconds / round_seconds, 1.0, 9.0)));
  }
  return absl::OkStatus();
}

ResourceNeeds NeedsOf(const v1::RunSpec& run, uint32_t /*gpus*/) {
  ResourceNeeds needs;
  needs.AddMemory(MemoryKind::kPinned, kPinningSampleBytes);
  needs.AddCases(1, kPinningSampleBytes);
  needs.AddStage(NeedsOfSteps(PlansOf(run.replay())));
  needs.AddStage(NeedsOfSteps(PlansOutsideLoop(run.replay())));
  return needs;
}

// The time to allocate pinned memory and free it, from which each fix's set-up is scaled.
absl::StatusOr<Measurements> MeasurePinning(RunContext& context) {
  Case subject;
  subject.label.set_phase(v1::PHASE_SETUP);
  subject.label.set_bytes(kPinningSampleBytes);
  subject.run = [&] {
    return context.gpu.Allocate(MemoryKind::kPinned, kPinningSampleBytes).status();
  };
  subject.verify = [&]() -> absl::Status {
    const uint64_t bytes = std::min(kPinningSampleBytes, context.host.verifiable_bytes());
    ASSIGN_OR_RETURN(const Buffer pinned, context.gpu.Allocate(MemoryKind::kPinned, bytes));
    const Pattern pattern = FreshPattern();
    WritePattern(context.gpu, context.host, *pinned, pattern);
    return CheckPattern(context.gpu, context.host, {.device = pinned->device, .size = bytes},
                        pattern);
  };
  return context.harness.MeasureQuickly({subject}, v1::CLOCK_HOST);
}

// The first case is the one to be checked against the recording.
absl::StatusOr<Measurements> MeasurePatiently(Harness& harness, const std::vector<Case>& cases,
                                              const v1::Profile& profile) {
  ASSIGN_OR_RETURN(Measurements measured, harness.Measure(cases, v1::CLOCK_HOST));
  if (!MayBeOnlyNoisy(measured.front(), profile)) return measured;
  const double seconds =
      std::max(kSamplingSeconds / static_cast<double>(cases.size()), 2 * profile.step_seconds());
  return harness.Remeasure(cases, v1::CLOCK_HOST, seconds);
}

absl::Status Run(const v1::RunSpec& run, RunContext& context) {
  const v1::ReplaySpec& spec = run.replay();
  ASSIGN_OR_RETURN(const Measurements pinning, MeasurePinning(context));
  RETURN_IF_ERROR(context.Report(pinning));
  std::vector<StepPlan> plans = PlansOf(spec);
  for (StepPlan& plan : plans) {
    if (plan.label.fix() == v1::FIX_STAGE || plan.label.fix() == v1::FIX_ACCELERATE)
      plan.label.set_pinned_bytes(context.gpu.traits().staging_bytes);
  }
  const auto measure = [&](const std::vector<Case>& cases) {
    return MeasurePatiently(context.harness, cases, spec.profile());
  };
  const auto traced = [&](const v1::Measurement& one, Measurements all) {
    all.push_back(pinning.front());
    return IsUnchanged(one) || std::ranges::count(FixesToOffer(spec, Results(all)), one.fix(),
                                                  &v1::Measurement::fix) > 0;
  };
  RETURN_IF_ERROR(MeasureSteps(context, plans, spec.framework(), measure, traced));
  if (!spec.has_outside_loop()) return absl::OkStatus();
  return MeasureSteps(context, PlansOutsideLoop(spec), spec.framework(),
                      [&](const std::vector<Case>& cases) {
                        return context.harness.MeasureQuickly(cases, v1::CLOCK_HOST);
                      });
}

}  // namespace

extern const Experiment kReplayExperiment = {
    v1::EXPERIMENT_REPLAY, GpuUse::kFirstByDefault, Resolve, NeedsOf, Run,
    ExplainReplay,         EachGpu<AnswerReplay>};

}  // namespace gpuferry
