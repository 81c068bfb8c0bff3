#include "lib/output/formats/chrome_trace.h"

#include <absl/strings/str_join.h>

#include <cmath>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/names.h"
#include "lib/output/document/timelines.h"

namespace gpuferry::output {

// Every name here is made of numbers and enum values, so none needs escaping.
absl::StatusOr<std::string> ChromeTrace(const v1::Run& run) {
  std::vector<std::string> events;
  int process = 0;
  for (const v1::Measurement& m : run.measurements()) {
    if (!(EndOf(m) > 0)) continue;
    const std::string distortion = DistortionOf(m);
    events.push_back(fmt::format(
        R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"{}GPU {}: {}{}{}"}}}})",
        ++process, run.simulated() ? "simulated " : "", m.gpu(), DescribeCase(m),
        distortion.empty() ? "" : ", ", distortion));
    for (const v1::Phase phase : {v1::PHASE_SEND, v1::PHASE_COMPUTE, v1::PHASE_RECEIVE}) {
      events.push_back(fmt::format(
          R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{}"}}}})", process,
          int{phase}, NameOf(phase)));
    }
    for (const v1::PhaseSpan& span : m.timeline()) {
      // Perfetto drops a span that overlaps the one before, so the duration is taken between ends
      // that are already rounded to nanoseconds.
      const double start = std::round(span.start_seconds() * 1e9);
      const double end = std::round(span.end_seconds() * 1e9);
      events.push_back(fmt::format(
          R"({{"ph":"X","name":"job {}","cat":"{}","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}}})",
          span.job(), NameOf(span.phase()), process, int{span.phase()}, start / 1e3,
          (end - start) / 1e3));
    }
  }
  if (events.empty())
    return WithHint(BadInput("run {} has no timeline", Quoted(run.id())),
                    "overlap runs and replays record one");
  return fmt::format("{{\"traceEvents\":[\n{}\n]}}\n", absl::StrJoin(events, ",\n"));
}

}  // namespace gpuferry::output
