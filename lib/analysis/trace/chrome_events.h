// What the events of a Chrome trace mean: PyTorch's since 2021, JAX's, and our recorder's.
#pragma once

#include <string>

#include "lib/analysis/trace/trace.h"

namespace gpuferry::trace {

// One event's fields as text, since each may be a number or a string.
struct ChromeEvent {
  // Keeps the strings' memory for the next event.
  void Clear() {
    for (std::string* field :
         {&phase, &category, &name, &pid, &tid, &time, &duration, &process, &device, &stream,
          &correlation, &bytes, &copies, &call_stack, &details})
      field->clear();
  }

  std::string phase, category, name, pid, tid, time, duration;
  // From "args". `details` is JAX's description of a copy, or the name that metadata gives.
  std::string process, device, stream, correlation, bytes, copies, call_stack, details;
};

class ChromeEvents {
 public:
  explicit ChromeEvents(Trace& trace) : trace_(trace) {}

  // It may rewrite the event.
  void Add(ChromeEvent& event);

 private:
  void AddNote(const ChromeEvent& event);
  void TranslateFromJax(ChromeEvent& event) const;

  Trace& trace_;
  // JAX gives each GPU a pid.
  std::map<std::string, std::string> jax_gpus_;
};

}  // namespace gpuferry::trace
