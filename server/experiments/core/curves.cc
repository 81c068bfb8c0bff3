#include "server/experiments/core/curves.h"

#include <algorithm>

namespace gpuferry {
namespace {

// Its times for each byte, so that different amounts of work can be compared.
v1::Measurement PerByte(const v1::Measurement& m) {
  const auto bytes = static_cast<double>(m.bytes());
  v1::Measurement scaled;
  scaled.set_median_seconds(m.median_seconds() / bytes);
  if (m.has_ci_low_seconds()) scaled.set_ci_low_seconds(m.ci_low_seconds() / bytes);
  if (m.has_ci_high_seconds()) scaled.set_ci_high_seconds(m.ci_high_seconds() / bytes);
  return scaled;
}

}  // namespace

void ExplainCurve(const Results& curve, Count counted, const std::string& what,
                  Findings& findings) {
  if (curve.size() < 2) return;
  const bool jobs = counted == Count::kJobs;
  const std::string name = jobs ? "jobs" : "streams";
  const auto count = [&](const v1::Measurement& m) {
    return std::max(jobs ? m.jobs() : m.streams(), 1U);
  };
  const v1::Measurement best = PerByte(*curve.HighestRate());
  const v1::Measurement& enough =
      *curve.First([&](const v1::Measurement& m) { return !IsClearlyFaster(best, PerByte(m)); });
  const std::string amount = Counted(
      count(enough), counted == Count::kBuffers ? "ring buffer" : name.substr(0, name.size() - 1));
  const std::string gain = fmt::format(
      "{} {}{}", RatioInWords(curve.front().bytes_per_second(), enough.bytes_per_second()),
      count(curve.front()), jobs ? ", job for job" : "");
  std::string words = fmt::format("{} are enough: they are {}", amount, gain);
  // A stream for each job is the most that there can be.
  const bool rising = &enough == &curve.back() && (jobs || enough.streams() != enough.jobs());
  if (rising) words = fmt::format("{} are {}, and more may gain more", amount, gain);
  if (&enough == &curve.front()) {
    words = fmt::format("{} {} enough: {} are {}", amount, count(enough) == 1 ? "is" : "are",
                        count(curve.back()),
                        TimesInWords(enough.bytes_per_second(), curve.back().bytes_per_second()));
  }
  findings.Add(name + "_needed", fmt::format("For {}, {}.", what, words))
      .Subject(enough, {"strategy", "direction", "memory"})
      .Value(name, count(enough))
      .Value("speedup", enough.bytes_per_second() / curve.front().bytes_per_second());
}

}  // namespace gpuferry
