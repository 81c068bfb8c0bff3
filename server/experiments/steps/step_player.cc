#include "server/experiments/steps/step_player.h"

#include <algorithm>
#include <map>

#include "lib/model/fixes.h"
#include "server/experiments/harness/data_check.h"
#include "server/experiments/pipelines/strategies.h"

namespace gpuferry {
namespace {

// More than any CPU caches.
constexpr uint64_t kMostBufferBytes = 512 * kMiB;
constexpr uint64_t kAlignment = 256;
// An operation's events for this step and the two before.
constexpr uint64_t kEventRing = 3;
// The last step of a sample has no next one to overlap, so short steps come many at a time.
constexpr double kOverlappingSeconds = 0.1;
constexpr double kLongStepSeconds = 0.25;
// A checkpoint takes time, so only a long step has any.
constexpr double kCheckpointSeconds = 1;
// Spans that are shorter and closer than this share of the step are drawn as one.
constexpr double kTimelineResolution = 1.0 / 400;

// A size beyond any limit stays beyond it, without overflowing a sum.
uint64_t Aligned(uint64_t bytes) {
  return CeilDiv(std::min(bytes, uint64_t{1} << 56), kAlignment) * kAlignment;
}

// The part of a buffer's pattern that starts at `offset`.
Pattern From(Pattern pattern, uint64_t offset) {
  return {pattern.seed + offset / 8, pattern.complement};
}

v1::Phase PhaseOf(const Action& action) {
  if (action.kind == v1::OPERATION_KIND_SEND) return v1::PHASE_SEND;
  return action.kind == v1::OPERATION_KIND_RECEIVE ? v1::PHASE_RECEIVE : v1::PHASE_COMPUTE;
}

double SecondsOf(const StepPlan& plan) {
  double seconds = 0;
  for (const Action& action : plan.actions) seconds += action.host_seconds + action.gpu_seconds;
  return seconds;
}

bool EndsIdle(const StepPlan& plan) {
  const Action& last = plan.actions.back();
  return last.kind == v1::OPERATION_KIND_WAIT ||
         (last.kind == v1::OPERATION_KIND_RECEIVE &&
          (last.blocking || last.memory != HostMemory::kPinned));
}

std::vector<v1::PhaseSpan> Merged(std::vector<v1::PhaseSpan> spans, double lead) {
  std::vector<v1::PhaseSpan> merged;
  if (spans.empty()) return merged;
  const double resolution = spans.back().end_seconds() * kTimelineResolution;
  // The place of each phase's latest span, if that is a short one.
  std::map<v1::Phase, size_t> latest;
  for (v1::PhaseSpan& span : spans) {
    const bool is_short = span.end_seconds() - span.start_seconds() < resolution;
    span.set_job(0);
    span.set_start_seconds(span.start_seconds() + lead);
    span.set_end_seconds(span.end_seconds() + lead);
    const auto [place, first] = latest.try_emplace(span.phase(), merged.size());
    if (!first && is_short &&
        span.start_seconds() - merged[place->second].end_seconds() < resolution) {
      merged[place->second].set_end_seconds(span.end_seconds());
    } else {
      place->second = merged.size();
      merged.push_back(span);
    }
    if (!is_short) latest.erase(place);
  }
  return merged;
}

// The sizes of the buffers that some plans share. Sends use the start of each, and receives the
// rest. Copies take their places in turn, and wrap round if a step moves a great deal.
struct StepLayout {
  uint64_t send_bytes = 0;
  uint64_t receive_bytes = 0;
  uint64_t fresh_bytes = 0;
  // Steps take turns with this many pageable buffers, so that the CPU's cache does not hold them.
  uint64_t pageable_buffers = 0;
  bool pinned = false;
};

StepLayout LayoutOf(const std::vector<StepPlan>& plans) {
  StepLayout layout;
  bool pageable = false;
  for (const StepPlan& plan : plans) {
    std::map<v1::OperationKind, uint64_t> totals;
    for (const Action& action : plan.actions) {
      if (action.staging_bytes > 0) layout.pinned = pageable = true;
      if (!action.is_copy()) continue;
      const uint64_t bytes = Aligned(action.bytes);
      const uint64_t total = totals[action.kind] += bytes;
      uint64_t& size =
          action.kind == v1::OPERATION_KIND_SEND ? layout.send_bytes : layout.receive_bytes;
      size = std::max({size, bytes, std::min(total, kMostBufferBytes)});
      if (action.fresh) layout.fresh_bytes = std::max(layout.fresh_bytes, bytes);
      (action.memory == HostMemory::kPinned ? layout.pinned : pageable) = true;
    }
  }
  if (pageable)
    layout.pageable_buffers =
        std::clamp<uint64_t>(kMostBufferBytes / std::max(layout.send_bytes, kAlignment), 1, 3);
  return layout;
}

// A plan with its places in the buffers, and how far it has been played.
struct Script {
  const std::vector<Action>& actions;
  std::vector<uint64_t> offsets;
  // For the actions that others wait for: the number of the first of their events.
  std::map<size_t, uint32_t> events;
  uint64_t step = 0;
  // The last fresh output, which the program frees in its next stretch of work.
  Buffer output;
};

struct Pass {
  // Set in the verified pass, in which no time is spent.
  std::optional<Pattern> pattern;
  Tracer* tracer = nullptr;
};

class StepPlayer {
 public:
  StepPlayer(RunContext& context, const StepLayout& layout, v1::Framework framework)
      : gpu_(context.gpu),
        host_(context.host),
        reporter_(context.reporter),
        layout_(layout),
        pages_(UsesHugePages(framework) ? Pages::kHuge : Pages::kDefault),
        streams_(gpu_) {}

  absl::Status Allocate() {
    const uint64_t bytes = layout_.send_bytes + layout_.receive_bytes;
    if (bytes == 0) return absl::OkStatus();
    ASSIGN_OR_RETURN(device_, gpu_.AllocateCached(MemoryKind::kDevice, bytes));
    if (layout_.pinned) {
      ASSIGN_OR_RETURN(pinned_, gpu_.AllocateCached(MemoryKind::kPinned, bytes));
    }
    if (layout_.pageable_buffers > 0) {
      ASSIGN_OR_RETURN(
          pageable_, MapPages(bytes + (layout_.pageable_buffers - 1) * layout_.send_bytes, pages_));
      WritePattern(gpu_, host_, *pageable_, FreshPattern());
    }
    return absl::OkStatus();
  }

  // For the host clock; a repetition is one step. The plan must outlive the case.
  Case CaseFor(const StepPlan& plan) {
    const auto script = std::make_shared<Script>(ScriptOf(plan));
    Case subject{.label = plan.label};
    subject.verify = [this, script] { return Verify(*script); };
    subject.run = [this, script] { return Play(*script, {}); };
    subject.fewest_repeats = StepsInSample(plan);
    return subject;
  }

  // One step's timeline. Timing events slow a step, so the figures are measured without them.
  absl::StatusOr<std::vector<v1::PhaseSpan>> Trace(const StepPlan& plan) {
    Script script = ScriptOf(plan);
    Tracer tracer(gpu_, host_);
    // The first pass also creates the events, which only a short step notices.
    for (int pass = SecondsOf(plan) > kLongStepSeconds ? 1 : 0; pass < 2; ++pass) {
      RETURN_IF_ERROR(Play(script, {.tracer = &tracer}));
      gpu_.SynchronizeDevice();
    }
    RETURN_IF_ERROR(gpu_.status());
    double lead = 0;
    for (const Action& action : plan.actions) {
      lead += action.host_seconds;
      if (action.is_copy() || action.kind == v1::OPERATION_KIND_KERNEL) break;
    }
    return Merged(tracer.Timeline(), lead);
  }

 private:
  Script ScriptOf(const StepPlan& plan) {
    Script script{plan.actions};
    const size_t count = plan.actions.size();
    const auto add_events = [&](size_t index) {
      const auto first = static_cast<uint32_t>(script.events.size() * kEventRing);
      script.events.try_emplace(index, first);
      streams_.event(first + kEventRing);
    };
    std::map<v1::OperationKind, uint64_t> next;
    for (size_t i = 0; i < count; ++i) {
      const Action& action = plan.actions[i];
      const bool sending = action.kind == v1::OPERATION_KIND_SEND;
      uint64_t& offset = next[action.kind];
      if (offset + action.bytes > (sending ? layout_.send_bytes : layout_.receive_bytes))
        offset = 0;
      script.offsets.push_back(offset + (sending ? 0 : layout_.send_bytes));
      offset += Aligned(action.bytes);
      if (action.after) add_events((i + count - *action.after) % count);
      if (action.ahead) add_events(i);
    }
    return script;
  }

  absl::Status Verify(Script& script) {
    const Pass pass{.pattern = FreshPattern()};
    // Calls `body` with each copy's destination, its source and their pattern.
    const auto each_copy = [&](const auto& body) -> absl::Status {
      for (size_t i = 0; i < script.actions.size(); ++i) {
        if (!script.actions[i].is_copy()) continue;
        const Span host = HostSide(script, i, pass);
        const Span device = device_->Part(script.offsets[i], host.size);
        const Pattern pattern = From(*pass.pattern, script.offsets[i]);
        const bool sending = script.actions[i].kind == v1::OPERATION_KIND_SEND;
        RETURN_IF_ERROR(
            body(script.actions[i], sending ? device : host, sending ? host : device, pattern));
      }
      return absl::OkStatus();
    };
    RETURN_IF_ERROR(each_copy([&](const Action& /*action*/, Span to, Span from, Pattern pattern) {
      WritePattern(gpu_, host_, from, pattern);
      WritePattern(gpu_, host_, to, pattern.Poison());
      return absl::OkStatus();
    }));
    RETURN_IF_ERROR(Play(script, pass));
    gpu_.SynchronizeDevice();
    return each_copy([&](const Action& action, Span to, Span /*from*/, Pattern pattern) {
      return action.fresh ? absl::OkStatus() : CheckPattern(gpu_, host_, to, pattern);
    });
  }

  absl::Status Play(Script& script, const Pass& pass) {
    double due = host_.Now();
    double checkpoint = due;
    for (size_t i = 0; i < script.actions.size(); ++i) {
      if (due - checkpoint > kCheckpointSeconds) {
        checkpoint = due;
        RETURN_IF_ERROR(reporter_.Checkpoint());
      }
      const Action& action = script.actions[i];
      due += i == 0 ? 0 : action.host_seconds;
      if (action.kind == v1::OPERATION_KIND_UNSPECIFIED) continue;
      if (action.kind != v1::OPERATION_KIND_WAIT) script.output.Reset();
      if (!pass.pattern) host_.SpinUntil(due);
      if (!pass.pattern && action.staging_bytes > 0) {
        Stage(script, i);
        due = host_.Now();
      }
      if (action.kind == v1::OPERATION_KIND_WAIT) {
        Wait(script, i);
      } else {
        RETURN_IF_ERROR(Issue(script, i, pass));
      }
      // A launch's own time is part of the host's work, and any other call's is not.
      if (action.kind != v1::OPERATION_KIND_KERNEL) due = host_.Now();
    }
    // The first call's gap comes last, where work that is still queued can fill it.
    script.output.Reset();
    if (!pass.pattern) host_.SpinUntil(due + script.actions.front().host_seconds);
    ++script.step;
    return absl::OkStatus();
  }

  // A library's own memcpy, as the accelerator makes it. It costs the same in either direction.
  void Stage(const Script& script, size_t index) {
    const uint64_t size = layout_.send_bytes + layout_.receive_bytes;
    const uint64_t turn = script.step % layout_.pageable_buffers * layout_.send_bytes;
    const uint64_t bytes = std::min(script.actions[index].staging_bytes, size);
    const uint64_t offset = std::min(script.offsets[index], size - bytes);
    gpu_.StageOnHost(pinned_->Part(offset, bytes), pageable_->Part(turn + offset, bytes));
  }

  void Wait(Script& script, size_t index) {
    const Action& action = script.actions[index];
    if (action.after) {
      if (const std::optional<Event> event = Awaited(script, index)) gpu_.Synchronize(*event);
    } else if (action.stream) {
      gpu_.Synchronize(streams_.stream(1 + *action.stream));
    } else {
      gpu_.SynchronizeDevice();
    }
  }

  absl::Status Issue(Script& script, size_t index, const Pass& pass) {
    const Action& action = script.actions[index];
    const Stream own = streams_.stream(1 + action.stream.value_or(0));
    const Stream stream = action.ahead ? streams_.stream(0) : own;
    if (action.ahead) {
      gpu_.StreamWaitEvent(own, EventOf(script, index, 1));
    } else if (const std::optional<Event> event = Awaited(script, index)) {
      gpu_.StreamWaitEvent(stream, *event);
      if (pass.tracer != nullptr) pass.tracer->NoteWait(stream, *event);
    }
    absl::Status status;
    const auto issue = [&] {
      if (action.is_copy()) {
        status = Copy(script, index, stream, pass);
        return;
      }
      const double seconds = pass.pattern ? 0 : action.gpu_seconds;
      gpu_.Launch(kSpinKernel, {.nanoseconds = static_cast<uint64_t>(seconds * 1e9)}, stream);
    };
    if (pass.tracer == nullptr) {
      issue();
    } else {
      pass.tracer->Trace(static_cast<uint32_t>(index), PhaseOf(action), stream, issue);
    }
    if (script.events.contains(index)) {
      gpu_.Record(EventOf(script, index, 0), stream);
      if (pass.tracer != nullptr && !action.ahead)
        pass.tracer->NoteRecord(EventOf(script, index, 0), stream);
    }
    if (action.blocking) gpu_.Synchronize(stream);
    return status;
  }

  absl::Status Copy(Script& script, size_t index, Stream stream, const Pass& pass) {
    const Action& action = script.actions[index];
    Span host = HostSide(script, index, pass);
    if (action.fresh) {
      ASSIGN_OR_RETURN(script.output, host_.MapFreshPages(host.size, pages_));
      host = *script.output;
    }
    const Span device = device_->Part(script.offsets[index], host.size);
    const bool sending = action.kind == v1::OPERATION_KIND_SEND;
    const Span to = sending ? device : host;
    const Span from = sending ? host : device;
    action.memory == HostMemory::kStaged ? gpu_.CopyStagedAfter(to, from, stream)
                                         : gpu_.Copy(to, from, stream);
    if (!action.fresh || !pass.pattern) return absl::OkStatus();
    gpu_.Synchronize(stream);
    return CheckPattern(gpu_, host_, host, From(*pass.pattern, script.offsets[index]));
  }

  // The event of the operation that this one waits for.
  std::optional<Event> Awaited(const Script& script, size_t index) {
    const std::optional<uint32_t> after = script.actions[index].after;
    if (!after) return std::nullopt;
    const size_t source = (index + script.actions.size() - *after) % script.actions.size();
    if (script.actions[source].kind == v1::OPERATION_KIND_UNSPECIFIED) return std::nullopt;
    return EventOf(script, source,
                   (*after > index ? 1 : 0) + (script.actions[source].ahead ? 1 : 0));
  }

  Event EventOf(const Script& script, size_t index, uint64_t steps_ago) {
    const uint64_t turn = (script.step + kEventRing - steps_ago) % kEventRing;
    return streams_.event(script.events.at(index) + static_cast<uint32_t>(turn));
  }

  Span HostSide(const Script& script, size_t index, const Pass& pass) const {
    const Action& action = script.actions[index];
    const uint64_t bytes =
        std::min(action.bytes, pass.pattern ? host_.verifiable_bytes() : action.bytes);
    uint64_t offset = script.offsets[index];
    if (action.memory == HostMemory::kPinned) return pinned_->Part(offset, bytes);
    const uint64_t turn = pass.pattern ? 0 : script.step % layout_.pageable_buffers;
    if (action.kind == v1::OPERATION_KIND_SEND && turn > 0)
      offset += layout_.receive_bytes + turn * layout_.send_bytes;
    return pageable_->Part(offset, bytes);
  }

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

}  // namespace

uint32_t StepsInSample(const StepPlan& plan) {
  if (EndsIdle(plan)) return 1;
  if (SecondsOf(plan) > kLongStepSeconds) return 2;
  return static_cast<uint32_t>(
      std::clamp(kOverlappingSeconds / std::max(SecondsOf(plan), 1e-9), 4.0, 16.0));
}

ResourceNeeds NeedsOfSteps(const std::vector<StepPlan>& plans) {
  const auto [send, receive, fresh, pageable_buffers, pinned] = LayoutOf(plans);
  ResourceNeeds needs;
  needs.AddMemory(MemoryKind::kDevice, send + receive);
  needs.AddMemory(MemoryKind::kPinned, pinned ? send + receive : 0);
  needs.AddMemory(MemoryKind::kPageable,
                  pageable_buffers * send + fresh + (pageable_buffers > 0 ? receive : 0));
  for (const StepPlan& plan : plans) needs.AddCases(1, plan.label.bytes());
  return needs;
}

absl::Status MeasureSteps(RunContext& context, const std::vector<StepPlan>& plans,
                          v1::Framework framework, const Sampler& measure,
                          const TraceChoice& traced) {
  StepPlayer player(context, LayoutOf(plans), framework);
  RETURN_IF_ERROR(player.Allocate());
  std::vector<Case> cases(plans.size());
  for (size_t i = 0; i < plans.size(); ++i) cases[i] = player.CaseFor(plans[i]);
  ASSIGN_OR_RETURN(Measurements measured,
                   measure ? measure(cases) : context.harness.Measure(cases, v1::CLOCK_HOST));
  for (size_t i = 0; i < plans.size(); ++i) {
    if (!traced || !traced(measured[i], measured)) continue;
    RETURN_IF_ERROR(context.reporter.Checkpoint());
    ASSIGN_OR_RETURN(const std::vector<v1::PhaseSpan> spans, player.Trace(plans[i]));
    measured[i].mutable_timeline()->Assign(spans.begin(), spans.end());
  }
  return context.Report(measured);
}

}  // namespace gpuferry
