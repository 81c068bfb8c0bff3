#include "server/experiments/offload/calls.h"

#include <algorithm>
#include <array>

#include "server/experiments/harness/data_check.h"

namespace gpuferry {

// The steps that a strategy is written in.
class OffloadCall {
 public:
  using CopyMethod = void (Gpu::*)(Span to, Span from);

  OffloadCall(Problem& problem, const Work& work, const OffloadStrategy& strategy,
              v1::Allocation allocation)
      : problem_(problem),
        work_(work),
        strategy_(strategy),
        allocation_(allocation),
        caller_(work.Job(problem.In(strategy.caller_memory), 0)),
        compute_(work.Job(problem.In(strategy.compute_memory), 0)) {}

  // Mapping and unmapping stay outside the timed call. The faults are within it.
  void MapFreshOutput() {
    fresh_ = Buffer();
    fresh_ = problem_.host().MapFreshPages(
        work_.OutputBytes(), allocation_ == v1::ALLOCATION_FRESH ? Pages::kSparse : Pages::kHuge);
  }

  absl::Status Run() {
    if (IsFresh(allocation_)) {
      RETURN_IF_ERROR(fresh_.status());
      caller_.output = **fresh_;
      if (strategy_.compute_memory == MemoryKind::kPageable) compute_.output = caller_.output;
    } else if (allocation_ == v1::ALLOCATION_EACH_CALL) {
      output_.Reset();
      ASSIGN_OR_RETURN(output_, gpu().Allocate(strategy_.compute_memory, work_.OutputBytes()));
      compute_.output = *output_;
      // The allocator may return a buffer that still holds an earlier correct result.
      if (problem_.host().verifying())
        WritePattern(gpu(), problem_.host(), compute_.output, FreshPattern());
    }
    strategy_.run(*this);
    return absl::OkStatus();
  }

  absl::Status Verify() {
    const bool resident = strategy_.name == v1::STRATEGY_RESIDENT;
    problem_.Poison(work_, strategy_.caller_memory);
    if (IsFresh(allocation_)) MapFreshOutput();
    if (resident) Send(&Gpu::CopyBlocking);
    RETURN_IF_ERROR(Run());
    if (resident) Receive(&Gpu::CopyBlocking);
    const absl::Status status =
        problem_.Check(work_, strategy_.caller_memory == strategy_.compute_memory ? compute_.output
                                                                                  : caller_.output);
    if (strategy_.compute_memory == MemoryKind::kDevice) return status;
    Send(&Gpu::CopyBlocking,
         work_.Job(problem_.In(MemoryKind::kDevice), 0));  // Restores the inputs for `resident`.
    return status;
  }

  uint32_t iterations() const { return work_.iterations; }
  uint32_t all_threads() const { return problem_.host().threads(); }
  Gpu& gpu() const { return problem_.gpu(); }

  void OnCpu(uint32_t threads) { problem_.RunOnCpu(work_, compute_, threads); }

  void Send(CopyMethod copy) { Send(copy, compute_); }

  void Compute() {
    for (uint32_t i = 0; i < work_.iterations; ++i) {
      gpu().Launch(*work_.workload->kernel, work_.Args(compute_, &Span::device, i), kDefaultStream);
      // The launch queue is finite, so launches that keep returning mean kernels that keep ending.
      if (i % 64 == 63) problem_.host().ReportProgress();
    }
  }

  void Receive(CopyMethod copy) { (gpu().*copy)(caller_.output, compute_.output); }

  // One iteration by itself, on the result of the one before if the workload feeds back.
  void RoundTrip(uint32_t iteration) {
    Work step = work_;
    step.iterations = 1;
    if (work_.workload->feeds_back && iteration > 0) {
      gpu().CopyBlocking(compute_.inputs[0], caller_.output);
    } else {
      Send(&Gpu::CopyBlocking);
    }
    gpu().Launch(*work_.workload->kernel, step.Args(compute_, &Span::device), kDefaultStream);
    Receive(&Gpu::CopyBlocking);
    problem_.host().ReportProgress();
  }

 private:
  void Send(CopyMethod copy, const Arrays& to) {
    for (int i = 0; i < work_.workload->inputs; ++i)
      (gpu().*copy)(to.inputs.at(i), caller_.inputs.at(i));
  }

  Problem& problem_;
  Work work_;
  const OffloadStrategy& strategy_;
  v1::Allocation allocation_;
  Arrays caller_;
  Arrays compute_;
  Buffer output_;
  absl::StatusOr<Buffer> fresh_;
};

namespace {

void CpuSingle(OffloadCall& call) { call.OnCpu(1); }

void CpuAll(OffloadCall& call) { call.OnCpu(call.all_threads()); }

template <OffloadCall::CopyMethod kCopy>
void WithCopies(OffloadCall& call) {
  call.Send(kCopy);
  call.Compute();
  call.Receive(kCopy);
}

void InPlace(OffloadCall& call) {
  call.Compute();
  call.gpu().Synchronize(kDefaultStream);
}

void CopyEachStep(OffloadCall& call) {
  for (uint32_t i = 0; i < call.iterations(); ++i) call.RoundTrip(i);
}

using enum MemoryKind;

constexpr std::array kStrategies = {
    OffloadStrategy{v1::STRATEGY_CPU_SINGLE, kPageable, kPageable, CpuSingle},
    OffloadStrategy{v1::STRATEGY_CPU_ALL, kPageable, kPageable, CpuAll},
    OffloadStrategy{v1::STRATEGY_PAGEABLE, kPageable, kDevice, WithCopies<&Gpu::CopyBlocking>},
    OffloadStrategy{v1::STRATEGY_STAGED, kPageable, kDevice, WithCopies<&Gpu::CopyStaged>},
    OffloadStrategy{v1::STRATEGY_PINNED, kPinned, kDevice, WithCopies<&Gpu::CopyBlocking>},
    OffloadStrategy{v1::STRATEGY_MAPPED, kPinned, kPinned, InPlace},
    OffloadStrategy{v1::STRATEGY_RESIDENT, kPinned, kDevice, InPlace},
    OffloadStrategy{v1::STRATEGY_COPY_EACH_STEP, kPinned, kDevice, CopyEachStep},
};

}  // namespace

std::span<const OffloadStrategy> OffloadStrategies() { return kStrategies; }

const OffloadStrategy& OffloadStrategyOf(v1::Strategy name) {
  return *std::ranges::find(kStrategies, name, &OffloadStrategy::name);
}

absl::StatusOr<Case> OffloadCase(Problem& problem, const Work& work,
                                 const OffloadStrategy& strategy, v1::Allocation allocation) {
  RETURN_IF_ERROR(problem.Place(kDevice));
  RETURN_IF_ERROR(problem.Place(strategy.caller_memory));
  Case subject{.label = work.Label()};
  subject.label.set_strategy(strategy.name);
  subject.label.set_iterations(work.iterations);
  subject.label.set_allocation(allocation);
  if (strategy.compute_memory == kPageable)
    subject.label.set_threads(strategy.name == v1::STRATEGY_CPU_ALL ? problem.host().threads() : 1);
  subject.verify = [&problem, work, &strategy, allocation] {
    return OffloadCall(problem, work.Truncated(problem.host().verifiable_bytes()), strategy,
                       allocation)
        .Verify();
  };
  const auto call = std::make_shared<OffloadCall>(problem, work, strategy, allocation);
  subject.run = [call] { return call->Run(); };
  if (IsFresh(allocation)) subject.reset = [call] { call->MapFreshOutput(); };
  if (allocation == v1::ALLOCATION_FRESH_HUGE && !problem.host().grants_huge_pages())
    subject.skip_reason = "transparent huge pages are turned off on this host";
  return subject;
}

}  // namespace gpuferry
