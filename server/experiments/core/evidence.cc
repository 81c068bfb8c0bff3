#include "server/experiments/core/evidence.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/model/cases.h"

namespace gpuferry {
namespace {

constexpr double kSmallestDifference = 1.05;

std::string KeyOf(const v1::Measurement& m, const Results::Fields& fields) {
  std::string key;
  for (const std::string& field : fields) key += FieldText(m, field) + ",";
  return key;
}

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
  Results chosen = *this;
  std::erase_if(chosen.rows_, [&](const auto* row) { return !test(*row); });
  return chosen;
}

Results Results::Like(const v1::Measurement& model, const Fields& fields) const {
  const std::string key = KeyOf(model, fields);
  return Where([&](const v1::Measurement& m) { return KeyOf(m, fields) == key; });
}

std::vector<Results> Results::GroupedBy(const Fields& fields) const {
  std::vector<Results> groups;
  std::map<std::string, size_t> places;
  for (const v1::Measurement* row : rows_) {
    const auto [place, added] = places.try_emplace(KeyOf(*row, fields), groups.size());
    if (added) groups.emplace_back();
    groups[place->second].rows_.push_back(row);
  }
  return groups;
}

const v1::Measurement* Results::First(const Test& test) const {
  const auto found = std::ranges::find_if(rows_, [&](const auto* row) { return test(*row); });
  return found == rows_.end() ? nullptr : *found;
}

const v1::Measurement* Results::NamedBy(const v1::Finding& finding) const {
  return First([&](const v1::Measurement& m) { return IsNamedBy(m, finding); });
}

const v1::Measurement* Results::Fastest() const {
  return empty() ? nullptr : std::ranges::min(rows_, {}, &v1::Measurement::median_seconds);
}

const v1::Measurement* Results::HighestRate() const {
  return empty() ? nullptr : std::ranges::max(rows_, {}, &v1::Measurement::bytes_per_second);
}

v1::Finding LeftOut(uint32_t gpu, const v1::ErrorDetail& error) {
  const char* code = error.reason() == v1::ERROR_REASON_GPU_BUSY ? "gpu_busy" : "gpu_unavailable";
  Findings findings(gpu);
  findings.Warn(code, "GPU {} was left out, since {}.", gpu, error.message())
      .Advise(error.hint())
      ->set_skip_reason(error.reason());
  return findings.list().front();
}

double Speedup(const v1::Measurement* a, const v1::Measurement* b) {
  return a == nullptr || b == nullptr ? NAN : b->median_seconds() / a->median_seconds();
}

bool IsClearlyFaster(const v1::Measurement* a, const v1::Measurement* b) {
  if (!(Speedup(a, b) > kSmallestDifference)) return false;
  return (a->has_ci_high_seconds() ? a->ci_high_seconds() : a->median_seconds()) <
         (b->has_ci_low_seconds() ? b->ci_low_seconds() : b->median_seconds());
}

bool DifferWithinNoise(const v1::Measurement* a, const v1::Measurement* b) {
  return std::max(Speedup(a, b), Speedup(b, a)) > kSmallestDifference && !IsClearlyFaster(a, b) &&
         !IsClearlyFaster(b, a);
}

std::string TimeOf(const v1::Measurement& m) { return FormatSeconds(m.median_seconds()); }

std::string RateOf(const v1::Measurement& m) { return FormatRate(m.bytes_per_second()); }

std::string Percent(double fraction) { return fmt::format("{:.0f}%", fraction * 100); }

std::string SpeedInWords(double speedup) {
  const double ratio = std::max(speedup, 1 / speedup);
  if (ratio < kSmallestDifference) return "about as fast";
  return fmt::format("{:.{}f} times as {}", ratio, ratio < 10 ? 1 : 0,
                     speedup > 1 ? "fast" : "slow");
}

std::string SpeedInWords(const v1::Measurement* a, const v1::Measurement* b) {
  return SpeedInWords(Speedup(a, b));
}

std::string DirectionInWords(const v1::Measurement& m) {
  if (m.direction() == v1::DIRECTION_D2D) return "within the GPU";
  return m.direction() == v1::DIRECTION_H2D ? "to the GPU" : "from the GPU";
}

}  // namespace gpuferry
