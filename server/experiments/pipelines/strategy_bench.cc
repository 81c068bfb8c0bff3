#include "server/experiments/pipelines/strategy_bench.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "lib/model/cases.h"
#include "server/experiments/harness/opposing_traffic.h"

namespace gpuferry {
namespace {

// Tracing stops when every timeline is this near its measured time, or at either limit.
constexpr double kNearEnough = 0.05;
constexpr int kMostTracedPasses = 12;
constexpr double kMostTracedSeconds = 0.05;

void IssuePhase(Pipeline& pipeline, v1::Phase phase, uint32_t job, Stream stream) {
  if (phase == v1::PHASE_SEND) pipeline.Send(job, job, stream);
  if (phase == v1::PHASE_COMPUTE) pipeline.Compute(job, job, stream);
  if (phase == v1::PHASE_RECEIVE) pipeline.Receive(job, job, stream);
}

bool HasFasterSetting(const v1::Measurement& m, const Measurements& all) {
  return std::ranges::any_of(all, [&](const v1::Measurement& other) {
    return other.strategy() == m.strategy() && other.memory() == m.memory() &&
           other.median_seconds() < m.median_seconds();
  });
}

}  // namespace

ResourceNeeds StrategyBench::MemoryNeeds(const Work& work,
                                         const std::vector<Candidate>& candidates) {
  std::set kinds = {MemoryKind::kDevice, MemoryKind::kPinned};
  for (const Candidate& candidate : candidates) kinds.insert(MemoryOf(candidate));
  ResourceNeeds needs;
  const Work checkable = work.WithCheckableOutput();
  for (const MemoryKind kind : kinds) needs.AddMemory(kind, Problem::Footprint(checkable));
  needs.AddMemory(MemoryKind::kPageable, checkable.OutputBytes());
  needs.AddMemory(MemoryKind::kPinned, OpposingTraffic::kBytes);
  needs.AddMemory(MemoryKind::kDevice, OpposingTraffic::kBytes);
  return needs;
}

absl::StatusOr<Case> StrategyBench::PhaseCase(v1::Phase phase) {
  RETURN_IF_ERROR(problem_.Place(MemoryKind::kDevice));
  RETURN_IF_ERROR(problem_.Place(MemoryKind::kPinned));
  Case subject{.label = work_.Label(), .stream = streams_.stream(0)};
  const uint64_t sent = phase == v1::PHASE_RECEIVE ? 0 : work_.InputBytes();
  const uint64_t received = phase == v1::PHASE_SEND ? 0 : work_.OutputBytes();
  subject.label.set_phase(phase);
  subject.label.set_jobs(work_.jobs);
  subject.label.set_bytes((sent + received) / work_.jobs);
  if (sent + received == 0) subject.skip_reason = "the job has no bytes to move this way";
  subject.verify = [this] { return Verify({v1::STRATEGY_STREAMS, work_.jobs, 1}); };
  // Cycles through the jobs, as a pipeline does, so that the GPU's cache helps no more than it
  // would there.
  subject.run = [this, phase, stream = subject.stream, next = uint32_t{0},
                 pipeline = std::make_shared<Pipeline>(problem_, streams_, work_,
                                                       MemoryKind::kPinned, 1)]() mutable {
    IssuePhase(*pipeline, phase, next++ % work_.jobs, stream);
    return absl::OkStatus();
  };
  return subject;
}

absl::Status StrategyBench::SetKernelSeconds(double target) {
  double rounds = 64;
  for (int attempt = 0; attempt < 10; ++attempt) {
    work_.rounds = static_cast<uint32_t>(rounds);
    ASSIGN_OR_RETURN(const Case kernel, PhaseCase(v1::PHASE_COMPUTE));
    ASSIGN_OR_RETURN(const Measurements trial,
                     context_.harness.MeasureQuickly({kernel}, v1::CLOCK_DEVICE));
    const double ratio = target / trial[0].median_seconds();
    const double next = std::min(std::round(rounds * std::min(ratio, 1000.0)), 4e9);
    if (std::abs(ratio - 1) < 0.01 || next == rounds) break;
    rounds = next;
  }
  return absl::OkStatus();
}

absl::StatusOr<Phases> StrategyBench::MeasurePhases(Duplex duplex) {
  std::vector<Case> cases;
  for (const v1::Phase phase : kJobPhases) {
    ASSIGN_OR_RETURN(cases.emplace_back(), PhaseCase(phase));
  }
  // One verified pass runs all three. It belongs to the first that is not skipped.
  for (size_t i = cases[0].skip_reason.empty() ? 1 : 2; i < cases.size(); ++i)
    cases[i].verify = absl::OkStatus;
  const std::string skip_reason = OpposingTraffic::SkipReason(context_.gpu);
  std::optional<OpposingTraffic> opposing;
  if (duplex == Duplex::kMeasure) {
    ASSIGN_OR_RETURN(opposing, OpposingTraffic::Allocate(context_.gpu, MemoryKind::kPinned));
    for (const v1::Direction direction : {v1::DIRECTION_H2D, v1::DIRECTION_D2H}) {
      Case busy = cases[direction == v1::DIRECTION_H2D ? 0 : 2];
      busy.label.set_duplex(true);
      busy.skip_reason = skip_reason;
      busy.background = opposing->Against(direction);
      busy.verify = [this, phase = busy.label.phase(), background = busy.background] {
        return VerifyLoaded(phase, background);
      };
      cases.push_back(std::move(busy));
    }
  }
  ASSIGN_OR_RETURN(const Measurements measured, context_.harness.Measure(cases, v1::CLOCK_DEVICE));
  context_.reporter.Report(measured);
  const auto seconds = [&](size_t i) {
    return i < measured.size() ? measured[i].median_seconds() : 0;
  };
  return Phases{seconds(0),
                seconds(1),
                seconds(2),
                std::max(seconds(0), seconds(3)),
                std::max(seconds(2), seconds(4)),
                !skip_reason.empty()};
}

absl::StatusOr<Case> StrategyBench::CaseFor(const Candidate& candidate) {
  const OverlapStrategy& strategy = OverlapStrategyOf(candidate.strategy);
  const Work work = work_.Split(candidate.jobs);
  Case subject{.label = work.Label()};
  subject.label.set_strategy(strategy.name);
  subject.label.set_jobs(work.jobs);
  if (strategy.width != Width::kNone) subject.label.set_streams(WidthOf(candidate));
  if (candidate.memory != v1::MEMORY_UNSPECIFIED) subject.label.set_memory(candidate.memory);
  if (strategy.memory == MemoryKind::kManaged) {
    if (!context_.gpu.traits().migrates_on_demand)
      subject.skip_reason = "this GPU cannot prefetch managed memory";
    subject.reset = [this, work] { PrefetchManagedToHost(work); };
  }
  if (!subject.skip_reason.empty()) return subject;

  RETURN_IF_ERROR(problem_.Place(MemoryKind::kDevice));
  RETURN_IF_ERROR(problem_.Place(MemoryOf(candidate)));
  subject.verify = [this, candidate] { return Verify(candidate); };
  subject.run = [&strategy,
                 pipeline = std::make_shared<Pipeline>(problem_, streams_, work,
                                                       MemoryOf(candidate), WidthOf(candidate))] {
    strategy.issue(*pipeline);
    pipeline->gpu().SynchronizeDevice();
    return absl::OkStatus();
  };
  return subject;
}

absl::Status StrategyBench::Verify(const Candidate& candidate) {
  const OverlapStrategy& strategy = OverlapStrategyOf(candidate.strategy);
  const auto verify = [&](const Work& work) {
    Pipeline pipeline(problem_, streams_, work, MemoryOf(candidate), WidthOf(candidate));
    problem_.Poison(work, MemoryOf(candidate));
    strategy.issue(pipeline);
    context_.gpu.SynchronizeDevice();
    return problem_.Check(work, problem_.In(MemoryOf(candidate)).output);
  };
  const Work work = work_.Split(candidate.jobs).Truncated(context_.host.verifiable_bytes());
  RETURN_IF_ERROR(verify(work));
  // A tiny output shows only part of the input, so a second pass with a larger one checks the rest.
  const Work checkable = work.WithCheckableOutput();
  return checkable.output_count > work.output_count ? verify(checkable) : absl::OkStatus();
}

// Only that phase runs under the traffic, which would starve the copies that go its own way.
absl::Status StrategyBench::VerifyLoaded(v1::Phase loaded, const Background& background) {
  const Work work = work_.Truncated(context_.host.verifiable_bytes()).WithCheckableOutput();
  Pipeline pipeline(problem_, streams_, work, MemoryKind::kPinned, 1);
  problem_.Poison(work, MemoryKind::kPinned);
  const Stream stream = streams_.stream(0);
  for (const v1::Phase phase : kJobPhases) {
    const std::vector<Traffic> traffic = phase == loaded ? background() : std::vector<Traffic>();
    for (uint32_t job = 0; job < work.jobs; ++job) IssuePhase(pipeline, phase, job, stream);
    context_.gpu.Synchronize(stream);
  }
  return problem_.Check(work, problem_.In(MemoryKind::kPinned).output);
}

void StrategyBench::PrefetchManagedToHost(const Work& work) {
  const Arrays arrays = work.Split(1).Job(problem_.In(MemoryKind::kManaged), 0);
  for (int i = 0; i < work.workload->inputs; ++i)
    context_.gpu.Prefetch(arrays.inputs.at(i), Side::kHost, streams_.stream(0));
  context_.gpu.SynchronizeDevice();
}

absl::StatusOr<Measurements> StrategyBench::Measure(const std::vector<Candidate>& candidates,
                                                    const Phases* phases) {
  std::vector<Case> cases;
  for (const Candidate& candidate : candidates) {
    ASSIGN_OR_RETURN(cases.emplace_back(), CaseFor(candidate));
  }
  ASSIGN_OR_RETURN(Measurements measured, context_.harness.Measure(cases, v1::CLOCK_HOST));
  for (size_t i = 0; i < measured.size() && phases != nullptr; ++i) {
    if (IsMeasured(measured[i])) AddModel(candidates[i], *phases, measured[i]);
  }
  return measured;
}

void StrategyBench::AddModel(const Candidate& candidate, Phases phases,
                             v1::Measurement& measurement) const {
  // The phases were measured from pinned memory, and on the work's own jobs.
  if (candidate.memory == v1::MEMORY_PAGEABLE) return;
  const uint32_t jobs = candidate.jobs;
  for (double* phase : {&phases.send, &phases.compute, &phases.receive, &phases.send_in_duplex,
                        &phases.receive_in_duplex})
    *phase *= static_cast<double>(work_.jobs) / jobs;
  const TimingModel model = OverlapStrategyOf(candidate.strategy).model;
  const double serial = jobs * (phases.send + phases.compute + phases.receive);
  if (model == TimingModel::kSerial) {
    measurement.set_predicted_seconds(serial);
  } else if (model == TimingModel::kPipelined) {
    measurement.set_ideal_seconds(IdealSeconds(phases, jobs));
    // One stream runs the phases in series. A ring of one buffer still has three streams.
    const bool one_stream =
        WidthOf(candidate) == 1 && OverlapStrategyOf(candidate.strategy).width != Width::kRing;
    measurement.set_predicted_seconds(
        one_stream ? serial : PipelinedSeconds(phases, jobs, WidthOf(candidate)));
  } else if (model == TimingModel::kInPlace) {
    const double reads =
        work_.workload->kernel->cost(work_.Args(work_.Job({}, 0), &Span::host)).reads;
    measurement.set_predicted_seconds(InPlaceSeconds(phases, jobs, reads));
    measurement.set_link_bytes(work_.InputBytes() * static_cast<uint64_t>(reads) +
                               work_.OutputBytes());
  }
}

absl::Status StrategyBench::Trace(const std::vector<Candidate>& candidates,
                                  Measurements& measured) {
  std::deque<Tracer> tracers;
  std::deque<Pipeline> pipelines;
  for (const Candidate& candidate : candidates) {
    pipelines.emplace_back(problem_, streams_, work_.Split(candidate.jobs), MemoryOf(candidate),
                           WidthOf(candidate), &tracers.emplace_back(context_.gpu, context_.host));
  }
  const auto error = [](const v1::Measurement& m) {
    return m.timeline().empty() ? INFINITY : std::abs(StretchOf(m) - 1);
  };
  // The first pass also creates the events, so a poor one is repeated however long that takes.
  const auto has_time = [&](const v1::Measurement& m, int pass) {
    return pass * m.median_seconds() < kMostTracedSeconds || (pass == 1 && error(m) > kNearEnough);
  };
  // Strategies take turns, as they did when measured: one that runs twice in a row finds warm
  // caches and threads, and beats its measured time.
  bool improvable = true;
  for (int pass = 0; improvable && pass < kMostTracedPasses; ++pass) {
    improvable = false;
    for (size_t i = 0; i < candidates.size(); ++i) {
      v1::Measurement& kept = measured[i];
      if (!IsMeasured(kept) || !has_time(kept, pass) || HasFasterSetting(kept, measured)) continue;
      RETURN_IF_ERROR(context_.reporter.Checkpoint());
      const OverlapStrategy& strategy = OverlapStrategyOf(candidates[i].strategy);
      if (strategy.memory == MemoryKind::kManaged) PrefetchManagedToHost(work_);
      strategy.issue(pipelines[i]);
      context_.gpu.SynchronizeDevice();
      RETURN_IF_ERROR(context_.gpu.status());
      v1::Measurement traced = kept;
      const std::vector<v1::PhaseSpan> spans = tracers[i].Timeline();
      traced.mutable_timeline()->Assign(spans.begin(), spans.end());
      if (error(traced) < error(kept)) kept = std::move(traced);
      improvable = improvable || (error(kept) > kNearEnough && has_time(kept, pass + 1));
    }
  }
  return context_.gpu.status();
}

}  // namespace gpuferry
