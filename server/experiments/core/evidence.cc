#include "server/experiments/core/evidence.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>

#include "lib/model/cases.h"
#include "lib/model/checks.h"

namespace gpuferry {
namespace {

constexpr double kSmallestDifference = 1.05;

}  // namespace

Results::Results(const std::vector<v1::Measurement>& measurements) {
  for (const v1::Measurement& measurement : measurements) {
    if (IsMeasured(measurement)) rows_.push_back(&measurement);
  }
}

Results::Results(const v1::Run& run) {
  for (const v1::Measurement& measurement : run.measurements()) {
    if (IsMeasured(measurement)) rows_.push_back(&measurement);
  }
}

Results Results::Where(const Test& test) const {
  Results chosen;
  std::ranges::copy_if(rows_, std::back_inserter(chosen.rows_),
                       [&](const auto* row) { return test(*row); });
  return chosen;
}

std::vector<Results> Results::GroupedBy(const std::vector<std::string>& fields) const {
  std::vector<Results> groups;
  std::map<std::string, size_t> places;
  for (const v1::Measurement* row : rows_) {
    std::string key;
    for (const std::string& field : fields) key += FieldText(*row, field) + ",";
    const auto [place, added] = places.try_emplace(key, groups.size());
    if (added) groups.emplace_back();
    groups[place->second].rows_.push_back(row);
  }
  return groups;
}

const v1::Measurement* Results::First(const Test& test) const {
  const auto found = std::ranges::find_if(rows_, [&](const auto* row) { return test(*row); });
  return found == rows_.end() ? nullptr : *found;
}

const v1::Measurement* Results::Of(v1::Strategy strategy) const {
  return First(
      [&](const v1::Measurement& m) { return m.strategy() == strategy && !m.has_phase(); });
}

const v1::Measurement* Results::Of(v1::Phase phase, bool duplex) const {
  return First(
      [&](const v1::Measurement& m) { return m.phase() == phase && m.duplex() == duplex; });
}

const v1::Measurement* Results::Fastest() const {
  return empty() ? nullptr : std::ranges::min(rows_, {}, &v1::Measurement::median_seconds);
}

const v1::Measurement* Results::HighestRate() const {
  return empty() ? nullptr : std::ranges::max(rows_, {}, &v1::Measurement::bytes_per_second);
}

FindingBuilder& FindingBuilder::Advise(const std::string& advice) {
  if (!advice.empty()) finding_.set_advice(advice);
  return *this;
}

FindingBuilder& FindingBuilder::Subject(const std::string& key, const std::string& value) {
  if (!value.empty()) (*finding_.mutable_subject())[key] = value;
  return *this;
}

FindingBuilder& FindingBuilder::Subject(const v1::Measurement& measurement,
                                        const std::vector<std::string>& fields) {
  for (const std::string& field : fields) Subject(field, FieldText(measurement, field));
  return *this;
}

FindingBuilder& FindingBuilder::CodeSketch(const std::string& code) {
  finding_.set_sketch(code);
  return *this;
}

FindingBuilder& FindingBuilder::Verdict(v1::Verdict verdict, v1::Cause cause) {
  SetVerdict(verdict, cause, finding_);
  return *this;
}

FindingBuilder& FindingBuilder::SkipReason(v1::ErrorReason reason) {
  finding_.set_skip_reason(reason);
  return *this;
}

FindingBuilder& FindingBuilder::SetValue(const std::string& name, double value) {
  if (std::isfinite(value)) (*finding_.mutable_values())[name] = value;
  return *this;
}

FindingBuilder Findings::Add(const std::string& code, const std::string& message,
                             v1::Severity severity) {
  v1::Finding& finding = list_.emplace_back();
  finding.set_code(code);
  finding.set_severity(severity);
  finding.set_message(message);
  finding.mutable_message()->front() = static_cast<char>(std::toupper(message.front()));
  finding.set_gpu(gpu_);
  return FindingBuilder(finding);
}

v1::Finding LeftOut(uint32_t gpu, const v1::ErrorDetail& error) {
  Findings findings(gpu);
  findings
      .Warn(error.reason() == v1::ERROR_REASON_GPU_BUSY ? "gpu_busy" : "gpu_unavailable",
            fmt::format("GPU {} was left out, since {}.", gpu, error.message()))
      .Advise(error.hint())
      .SkipReason(error.reason());
  return findings.list().front();
}

bool IsClearlyFaster(const v1::Measurement& a, const v1::Measurement& b) {
  const double worst = a.has_ci_high_seconds() ? a.ci_high_seconds() : a.median_seconds();
  const double best = b.has_ci_low_seconds() ? b.ci_low_seconds() : b.median_seconds();
  return worst < best && a.median_seconds() * kSmallestDifference < b.median_seconds();
}

bool DifferWithinNoise(const v1::Measurement& a, const v1::Measurement& b) {
  const auto [faster, slower] = std::minmax({a.median_seconds(), b.median_seconds()});
  return faster * kSmallestDifference < slower && !IsClearlyFaster(a, b) && !IsClearlyFaster(b, a);
}

std::string TimeOf(const v1::Measurement& measurement) {
  return FormatSeconds(measurement.median_seconds());
}

std::string RateOf(const v1::Measurement& measurement) {
  return FormatRate(measurement.bytes_per_second());
}

std::string Percent(double fraction) { return fmt::format("{:.0f}%", fraction * 100); }

std::string RatioInWords(double seconds, double other_seconds) {
  return TimesInWords(seconds, other_seconds) + " as";
}

std::string TimesInWords(double seconds, double other_seconds) {
  const double ratio = std::max(seconds, other_seconds) / std::min(seconds, other_seconds);
  if (ratio < kSmallestDifference) return "about as fast";
  return fmt::format("{:.{}f} times as {}", ratio, ratio < 10 ? 1 : 0,
                     seconds < other_seconds ? "fast" : "slow");
}

std::string DirectionInWords(const v1::Measurement& measurement) {
  if (measurement.direction() == v1::DIRECTION_D2D) return "within the GPU";
  return measurement.direction() == v1::DIRECTION_H2D ? "to the GPU" : "from the GPU";
}

}  // namespace gpuferry
