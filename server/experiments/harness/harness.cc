#include "server/experiments/harness/harness.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <cmath>

#include "lib/model/cases.h"
#include "lib/model/errors.h"
#include "server/experiments/harness/data_check.h"
#include "server/experiments/harness/statistics.h"

namespace gpuferry {
namespace {

// Short work is repeated to fill a sample, which is shorter where the case has little time.
constexpr double kSampleSeconds = 1e-3;
constexpr double kShortestSampleSeconds = 0.25e-3;
// A case gets the repeats that it asks for if they fit in this.
constexpr double kLongestRepeatedSample = 40e-3;
// Warm-up effects are negligible in a run this long, so it also counts as a sample.
constexpr double kSelfWarmingSeconds = 50e-3;
constexpr uint32_t kMostRepeats = 10'000;
// Well within the launch queue, which holds about a thousand.
constexpr uint32_t kMostGatedRepeats = 128;
constexpr int kMostGateTimeouts = 4;
// Starting and draining traffic takes as long as a sample, so several share it.
constexpr int kSamplesUnderTraffic = 3;

// What comes before a sample. The traffic flows until the result is released.
std::vector<Traffic> Prepare(const Case& subject) {
  if (subject.reset) subject.reset();
  return subject.background ? subject.background() : std::vector<Traffic>();
}

void Record(const Summary& summary, size_t samples, v1::Measurement& result) {
  result.set_status(v1::MEASUREMENT_STATUS_OK);
  result.set_verified(true);
  result.set_samples(static_cast<uint32_t>(samples));
  result.set_median_seconds(summary.median);
  result.set_min_seconds(summary.min);
  result.set_max_seconds(summary.max);
  if (summary.median > 0)
    result.set_bytes_per_second(static_cast<double>(result.bytes()) / summary.median);
  if (summary.scatter) result.set_scatter(*summary.scatter);
  if (summary.interval) {
    result.set_ci_low_seconds(summary.interval->low);
    result.set_ci_high_seconds(summary.interval->high);
  }
}

v1::Measurement WithoutFigures(const Case& subject, v1::Clock clock, v1::MeasurementStatus status,
                               const std::string& reason) {
  v1::Measurement result = subject.label;
  result.set_clock(clock);
  result.set_status(status);
  result.set_reason(reason);
  return result;
}

}  // namespace

struct Harness::Series {
  const Case* subject;
  uint32_t repeats = 1;
  double seconds_spent = 0;
  std::vector<double> samples;
  int gate_timeouts_in_a_row = 0;

  bool OutOfTime(const v1::Sampling& sampling) const {
    return samples.size() >= sampling.min_samples() &&
           (seconds_spent >= sampling.case_seconds() || samples.size() >= kMostSamples);
  }
};

Harness::Harness(Gpu& gpu, Host& host, Reporter& reporter, v1::Sampling sampling)
    : gpu_(gpu),
      host_(host),
      reporter_(reporter),
      sampling_(std::move(sampling)),
      start_(gpu.CreateEvent(EventUse::kTiming)),
      end_(gpu.CreateEvent(EventUse::kTiming)),
      gate_failed_(gpu.traits().launches_block) {}

absl::StatusOr<Measurements> Harness::MeasureQuickly(const std::vector<Case>& cases,
                                                     v1::Clock clock) {
  v1::Sampling brief = sampling_;
  brief.set_min_samples(3);
  brief.set_case_seconds(0);
  return Measure(cases, clock, brief);
}

absl::StatusOr<Measurements> Harness::Remeasure(const std::vector<Case>& cases, v1::Clock clock,
                                                double seconds) {
  v1::Sampling patient = sampling_;
  patient.set_case_seconds(std::max(seconds, sampling_.case_seconds()));
  ASSIGN_OR_RETURN(Measurements measured, Measure(cases, clock, patient, false));
  for (v1::Measurement& measurement : measured) measurement.set_remeasured(true);
  return measured;
}

absl::StatusOr<Measurements> Harness::Measure(const std::vector<Case>& cases, v1::Clock clock,
                                              const v1::Sampling& sampling, bool until_settled) {
  std::vector<Series> group;
  for (const Case& subject : cases) {
    if (!subject.skip_reason.empty()) continue;
    RETURN_IF_ERROR(Verify(subject, clock));
    RETURN_IF_ERROR(WarmUp(group.emplace_back(Series{&subject}), clock));
  }
  ConfidenceSequence intervals(sampling.min_samples());
  const auto settled = [&](const Series& series) {
    return !series.samples.empty() &&
           intervals.Summarize(series.samples).IsWithin(sampling.precision());
  };
  // A case that has settled is still sampled while others are, so that all cover the same period.
  const auto done = [&](const Series& series) {
    return series.OutOfTime(sampling) || (until_settled && settled(series));
  };
  while (!std::ranges::all_of(group, done)) {
    for (Series& series : group) {
      if (series.OutOfTime(sampling)) continue;
      const Case& subject = *series.subject;
      const double start = host_.Now();
      const std::vector<Traffic> traffic = Prepare(subject);
      series.seconds_spent += host_.Now() - start;
      const int turn = subject.background && !subject.reset ? kSamplesUnderTraffic : 1;
      for (int i = 0; i < turn && !series.OutOfTime(sampling); ++i)
        RETURN_IF_ERROR(AddSample(series, clock));
    }
  }

  Measurements results;
  auto series = group.begin();
  for (const Case& subject : cases) {
    if (!subject.skip_reason.empty()) {
      results.push_back(
          WithoutFigures(subject, clock, v1::MEASUREMENT_STATUS_SKIPPED, subject.skip_reason));
      continue;
    }
    v1::Measurement& result = results.emplace_back(subject.label);
    Record(intervals.Summarize(series->samples), series->samples.size(), result);
    result.set_clock(clock);
    result.set_repeats(series->repeats);
    result.set_settled(settled(*series));
    ++series;
  }
  return results;
}

v1::Measurement Harness::FromOneSample(v1::Measurement label, double seconds) {
  Record(Summarize({seconds}), 1, label);
  label.set_clock(v1::CLOCK_HOST);
  label.set_repeats(1);
  return label;
}

absl::Status Harness::Verify(const Case& subject, v1::Clock clock) {
  RETURN_IF_ERROR(reporter_.Checkpoint());
  const VerifiedPass pass(host_);
  absl::Status status = subject.verify();
  RETURN_IF_ERROR(gpu_.status());
  if (!absl::IsDataLoss(status)) return status;
  reporter_.Report({WithoutFigures(subject, clock, v1::MEASUREMENT_STATUS_FAILED,
                                   "wrong data: " + MessageOf(status))});
  return WithReason(
      WithHint(
          WithContext("wrong data in " + DescribeCase(subject.label), status),
          "do not trust this GPU's results; look for Xid and PCIe errors in dmesg, and run again"),
      v1::ERROR_REASON_WRONG_DATA);
}

absl::Status Harness::WarmUp(Series& series, v1::Clock clock) {
  const Case& subject = *series.subject;
  const std::vector<Traffic> traffic = Prepare(subject);
  ASSIGN_OR_RETURN(const double once, Time(subject, 1, v1::CLOCK_HOST));
  if (clock == v1::CLOCK_HOST && once >= kSelfWarmingSeconds && subject.fewest_repeats == 1) {
    series.samples.push_back(once);
    series.seconds_spent = once;
  }
  if (subject.reset) return absl::OkStatus();
  const double each = std::max(once, 1e-9);
  const double sample = std::clamp(sampling_.case_seconds() / sampling_.min_samples(),
                                   kShortestSampleSeconds, kSampleSeconds);
  const bool as_asked = subject.repeats > 0 && subject.repeats * each <= kLongestRepeatedSample;
  series.repeats =
      as_asked ? subject.repeats
               : static_cast<uint32_t>(std::min<double>(std::ceil(sample / each), kMostRepeats));
  series.repeats = std::max(series.repeats, subject.fewest_repeats);
  if (clock == v1::CLOCK_DEVICE) series.repeats = std::min(series.repeats, kMostGatedRepeats);
  return absl::OkStatus();
}

absl::Status Harness::AddSample(Series& series, v1::Clock clock) {
  const double start = host_.Now();
  ASSIGN_OR_RETURN(const double seconds, Time(*series.subject, series.repeats, clock));
  if (clock == v1::CLOCK_DEVICE && !gate_failed_ && gpu_.GateTimedOut()) {
    // The gate timed out and the GPU started while work was being queued, so the sample is
    // discarded. One timeout can be a stalled thread; a second suggests that the launch queue
    // overflowed.
    if (++series.gate_timeouts_in_a_row > 1 && series.repeats > 1) {
      series.repeats = std::max(1U, series.repeats / 8);
      series.samples.clear();
    }
    gate_failed_ = series.gate_timeouts_in_a_row > kMostGateTimeouts;
    return absl::OkStatus();
  }
  series.gate_timeouts_in_a_row = 0;
  series.samples.push_back(seconds / series.repeats);
  series.seconds_spent += host_.Now() - start;
  return absl::OkStatus();
}

absl::StatusOr<double> Harness::Time(const Case& subject, uint32_t repeats, v1::Clock clock) {
  RETURN_IF_ERROR(reporter_.Checkpoint());
  const bool on_device = clock == v1::CLOCK_DEVICE;
  const double start = host_.Now();
  {
    if (on_device && !gate_failed_) gpu_.CloseGate(subject.stream);
    const absl::Cleanup open_gate = [&] { gpu_.OpenGate(); };
    if (on_device) gpu_.Record(*start_, subject.stream);
    for (uint32_t i = 0; i < repeats; ++i) RETURN_IF_ERROR(subject.run());
    if (on_device) gpu_.Record(*end_, subject.stream);
  }
  gpu_.Synchronize(subject.stream);
  const double seconds = on_device ? gpu_.ElapsedSeconds(*start_, *end_) : host_.Now() - start;
  RETURN_IF_ERROR(gpu_.status());
  return seconds;
}

}  // namespace gpuferry
