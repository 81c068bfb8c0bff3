#include "server/experiments/advise/steps.h"

#include "lib/model/fixes.h"
#include "server/experiments/steps/step_player.h"

namespace gpuferry {
namespace {

struct Steps {
  std::vector<v1::Strategy> strategies;
  std::vector<StepPlan> plans;
};

Steps StepsOf(const v1::AdviseSpec& spec, const Work& work, double kernel_seconds) {
  Steps steps;
  const auto add = [&](v1::Strategy strategy, HostMemory memory) {
    const bool ahead = strategy == v1::STRATEGY_AHEAD;
    const Action send = {.kind = v1::OPERATION_KIND_SEND,
                         .bytes = work.InputBytes(),
                         .memory = memory,
                         .ahead = ahead};
    const Action kernel = {.kind = v1::OPERATION_KIND_KERNEL, .gpu_seconds = kernel_seconds};
    const Action receive = {.kind = v1::OPERATION_KIND_RECEIVE,
                            .bytes = work.OutputBytes(),
                            .memory = memory,
                            .fresh = spec.fresh_output() && memory != HostMemory::kPinned};
    StepPlan plan{{send, kernel, receive, {.kind = v1::OPERATION_KIND_WAIT, .stream = 0}}};
    // A pageable send holds the host, so the kernel has to be running by then.
    if (ahead && memory != HostMemory::kPinned) std::swap(plan.actions[0], plan.actions[1]);
    std::erase_if(plan.actions,
                  [](const Action& each) { return each.is_copy() && each.bytes == 0; });
    steps.strategies.push_back(strategy);
    steps.plans.push_back(std::move(plan));
  };
  if (spec.fresh_output()) add(v1::STRATEGY_PAGEABLE, HostMemory::kPageable);
  if (spec.fresh_output() && Allows(spec.framework(), v1::FIX_STAGE))
    add(v1::STRATEGY_STAGED, HostMemory::kStaged);
  if (spec.loop() && spec.input_bytes() > 0)
    add(v1::STRATEGY_AHEAD,
        Allows(spec.framework(), v1::FIX_PIN) ? HostMemory::kPinned : HostMemory::kPageable);
  return steps;
}

}  // namespace

ResourceNeeds NeedsOfSteps(const v1::AdviseSpec& spec, const Work& work) {
  const Steps steps = StepsOf(spec, work, 0);
  ResourceNeeds needs;
  StepLayout::Of(steps.plans).AddTo(needs);
  needs.AddCases(steps.plans.size(), work.Label().bytes());
  return needs;
}

absl::Status MeasureSteps(const v1::AdviseSpec& spec, const Work& work, double kernel_seconds,
                          RunContext& context) {
  const Steps steps = StepsOf(spec, work, kernel_seconds);
  if (steps.plans.empty()) return absl::OkStatus();
  context.gpu.buffer_cache().Clear();
  StepPlayer player(context, StepLayout::Of(steps.plans), spec.framework());
  RETURN_IF_ERROR(player.Allocate());
  std::vector<Case> cases;
  for (size_t i = 0; i < steps.plans.size(); ++i) {
    v1::Measurement label = work.Label();
    label.set_strategy(steps.strategies[i]);
    label.set_jobs(1);
    if (std::ranges::any_of(steps.plans[i].actions, &Action::fresh))
      label.set_allocation(v1::ALLOCATION_EACH_CALL);
    cases.push_back(player.CaseFor(steps.plans[i], label));
  }
  return context.MeasureAndReport(cases, v1::CLOCK_HOST);
}

}  // namespace gpuferry
