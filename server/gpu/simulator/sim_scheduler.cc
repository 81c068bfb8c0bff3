#include "server/gpu/simulator/sim_scheduler.h"

#include <algorithm>
#include <utility>

namespace gpuferry {
namespace {

bool IsCopyEngine(SimEngine engine) {
  return engine == SimEngine::kSend || engine == SimEngine::kReceive;
}

}  // namespace

SimStream* SimScheduler::AddStream() {
  return &streams_.emplace_back(SimStream{.hardware_queue = ++next_queue_ % queue_tails_.size()});
}

void SimScheduler::RemoveStream(SimStream* stream) {
  if (!stream->operations.empty()) {
    const SimHandle last = stream->operations.back();
    if (!RunUntilEnded(*last)) return;
  }
  streams_.remove_if([&](const SimStream& other) { return &other == stream; });
}

SimHandle SimScheduler::Submit(SimStream* stream, double now, SimWork work, SimHandle after) {
  auto operation = std::make_shared<SimOperation>(
      SimOperation{.work = std::move(work), .number = submitted_++, .issued = now});
  if (after != nullptr) operation->after.push_back(std::move(after));
  if (stream == default_stream()) {
    for (SimHandle& tail : Tails()) operation->after.push_back(std::move(tail));
  } else if (!default_stream()->operations.empty()) {
    operation->after.push_back(default_stream()->operations.back());
  }
  operation->behind = std::exchange(queue_tails_[stream->hardware_queue], operation);
  stream->operations.push_back(operation);
  ++pending_;
  return operation;
}

std::vector<SimHandle> SimScheduler::Tails() const {
  std::vector<SimHandle> tails;
  for (const SimStream& stream : streams_) {
    if (!stream.operations.empty()) tails.push_back(stream.operations.back());
  }
  return tails;
}

void SimScheduler::SetTraffic(SimEngine direction, bool flowing) {
  traffic_.at(static_cast<size_t>(direction)) += flowing ? 1 : -1;
}

void SimScheduler::RunUntil(double time) {
  while (now_ < time && Step(time)) {
  }
}

bool SimScheduler::RunUntilEnded(const SimOperation& operation) {
  while (operation.ended == kNever) {
    if (!Step(kNever)) return false;
  }
  return true;
}

bool SimScheduler::CanBegin(const SimOperation& operation) const {
  if (operation.begun || operation.issued > now_) return false;
  if (operation.behind != nullptr && !operation.behind->begun) return false;
  if (std::ranges::any_of(operation.after,
                          [](const auto& other) { return other->ended == kNever; }))
    return false;
  const SimEngine engine = operation.work.engine;
  return engine == SimEngine::kNone || std::ranges::none_of(running_, [&](const SimStream* stream) {
           const SimEngine taken = stream->operations.front()->work.engine;
           return taken == engine ||
                  (copy_engines_ < 2 && IsCopyEngine(taken) && IsCopyEngine(engine));
         });
}

// A free engine takes the earliest-issued operation that is ready.
void SimScheduler::BeginWhatCan() {
  for (;;) {
    SimStream* first = nullptr;
    for (SimStream& stream : streams_) {
      if (stream.operations.empty() || !CanBegin(*stream.operations.front())) continue;
      if (first == nullptr || stream.operations.front()->number < first->operations.front()->number)
        first = &stream;
    }
    if (first == nullptr) return;
    SimOperation& operation = *first->operations.front();
    operation.begun = true;
    operation.after.clear();
    operation.behind = nullptr;
    if (operation.work.on_start) operation.work.on_start();
    running_.push_back(first);
  }
}

// How long the whole operation would take if the link stayed as busy as it is now.
double SimScheduler::PresentDuration(const SimOperation& operation) const {
  double senders = traffic_[static_cast<size_t>(SimEngine::kSend)];
  double receivers = traffic_[static_cast<size_t>(SimEngine::kReceive)];
  for (const SimStream* stream : running_) {
    const SimWork& work = stream->operations.front()->work;
    senders += work.sending > 0 ? 1 : 0;
    receivers += work.receiving > 0 ? 1 : 0;
  }
  const SimWork& work = operation.work;
  const double share = senders > 0 && receivers > 0 ? duplex_share_ : 1;
  return work.latency +
         std::max({work.local, work.sending * senders / share, work.receiving * receivers / share});
}

bool SimScheduler::Step(double limit) {
  BeginWhatCan();
  double next = limit;
  SimStream* finisher = nullptr;
  for (const SimStream& stream : streams_) {
    if (!stream.operations.empty() && stream.operations.front()->issued > now_) {
      next = std::min(next, stream.operations.front()->issued);
    }
  }
  for (SimStream* stream : running_) {
    const SimOperation& operation = *stream->operations.front();
    const double end = now_ + operation.share_left * PresentDuration(operation);
    if (end <= next) {
      next = end;
      finisher = stream;
    }
  }
  if (next == kNever) return false;
  for (SimStream* stream : running_) {
    SimOperation& operation = *stream->operations.front();
    if (next > now_)
      operation.share_left =
          std::max(0.0, operation.share_left - (next - now_) / PresentDuration(operation));
  }
  now_ = next;
  if (finisher != nullptr) End(*finisher);
  return true;
}

void SimScheduler::End(SimStream& stream) {
  SimOperation& operation = *stream.operations.front();
  operation.ended = now_;
  if (operation.work.on_end) operation.work.on_end();
  operation.work = {};
  stream.operations.pop_front();
  std::erase(running_, &stream);
  --pending_;
}

}  // namespace gpuferry
