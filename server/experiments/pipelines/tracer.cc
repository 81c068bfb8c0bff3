#include "server/experiments/pipelines/tracer.h"

#include <algorithm>
#include <utility>

namespace gpuferry {

Tracer::Step Tracer::NewStep(Stream stream) {
  Step step{.end = gpu_.CreateEvent(EventUse::kTiming), .waits_for = awaited_[stream.handle]};
  for (const auto& [other, key] : latest_) {
    // The default stream waits for every other, and they for it.
    if (other == stream.handle || other == kDefaultStream.handle ||
        stream.handle == kDefaultStream.handle)
      step.waits_for.push_back(key);
  }
  return step;
}

void Tracer::Trace(uint32_t job, v1::Phase phase, Stream stream, absl::FunctionRef<void()> issue) {
  const Key key(job, phase);
  if (!steps_.contains(key)) steps_.emplace(key, NewStep(stream));
  latest_[stream.handle] = key;
  awaited_[stream.handle].clear();
  Step& step = steps_.at(key);
  // A pass begins with the first phase of its first job.
  if (key == steps_.begin()->first) {
    gpu_.Record(*origin_, stream);
    host_origin_ = host_.Now();
  } else {
    step.issued = host_.Now() - host_origin_;
  }
  issue();
  gpu_.Record(*step.end, stream);
}

void Tracer::NoteRecord(Event event, Stream stream) {
  recorded_after_[event.handle] = latest_.at(stream.handle);
}

void Tracer::NoteWait(Stream stream, Event event) {
  // An event from before the pass has happened already.
  if (const auto step = recorded_after_.find(event.handle); step != recorded_after_.end())
    awaited_[stream.handle].push_back(step->second);
}

void Tracer::NoteCapture() {
  for (auto& [key, step] : steps_) step.issued = 0;
}

std::vector<v1::PhaseSpan> Tracer::Timeline() const {
  std::map<Key, double> ends;
  for (const auto& [key, step] : steps_)
    ends[key] = std::max(0.0, gpu_.ElapsedSeconds(*origin_, *step.end));
  std::vector<v1::PhaseSpan> spans;
  for (const auto& [key, step] : steps_) {
    double ready = step.issued;
    for (const Key& earlier : step.waits_for) ready = std::max(ready, ends.at(earlier));
    v1::PhaseSpan& span = spans.emplace_back();
    span.set_job(key.first);
    span.set_phase(key.second);
    span.set_start_seconds(std::min(ready, ends.at(key)));
    span.set_end_seconds(ends.at(key));
  }
  // A phase's engine is free once that phase of another job has ended.
  std::ranges::stable_sort(spans, {}, &v1::PhaseSpan::end_seconds);
  std::map<v1::Phase, double> engine_free;
  for (v1::PhaseSpan& span : spans) {
    span.set_start_seconds(std::max(span.start_seconds(),
                                    std::exchange(engine_free[span.phase()], span.end_seconds())));
  }
  return spans;
}

double StretchOf(const v1::Measurement& traced) {
  double end = 0;
  for (const v1::PhaseSpan& span : traced.timeline()) end = std::max(end, span.end_seconds());
  return end / traced.median_seconds();
}

}  // namespace gpuferry
