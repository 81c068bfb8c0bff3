// What findings are drawn from, and how they are written down.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpuferry/v1/check.pb.h"
#include "gpuferry/v1/measurement.pb.h"
#include "gpuferry/v1/run.pb.h"
#include "gpuferry/v1/spec.pb.h"
#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/names.h"
#include "server/gpu/gpu.h"

namespace gpuferry {

// Smaller copies do not fill a link.
inline constexpr uint64_t kLinkFillingBytes = 16 * kMiB;

// A selection of measurements that have figures, in the order in which they were made. It may be
// empty, and front() and back() do not check.
class Results {
 public:
  using Test = std::function<bool(const v1::Measurement&)>;

  Results() = default;
  explicit Results(const std::vector<v1::Measurement>& measurements);
  explicit Results(const v1::Run& run);

  Results Where(const Test& test) const;
  // Those that agree in the named fields, group by group.
  std::vector<Results> GroupedBy(const std::vector<std::string>& fields) const;

  // Null if there is none.
  const v1::Measurement* First(const Test& test) const;
  // The first that ran this strategy as a whole, or that timed this phase alone.
  const v1::Measurement* Of(v1::Strategy strategy) const;
  const v1::Measurement* Of(v1::Phase phase, bool duplex = false) const;
  const v1::Measurement* Fastest() const;
  const v1::Measurement* HighestRate() const;

  bool empty() const { return rows_.empty(); }
  size_t size() const { return rows_.size(); }
  const v1::Measurement& front() const { return *rows_.front(); }
  const v1::Measurement& back() const { return *rows_.back(); }
  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }

 private:
  std::vector<const v1::Measurement*> rows_;
};

// One GPU's part of a run.
struct GpuResults {
  v1::Device device;
  GpuTraits traits;
  std::vector<v1::Measurement> measurements;
  bool gate_failed = false;
};

struct Evidence {
  const v1::RunSpec& spec;
  const GpuResults& gpu;
  // Every GPU that the run measured, this one included.
  const std::vector<GpuResults>& all;
  // For verdicts: this GPU's earlier checks, the daemon's own floors, and the time. Never null.
  const worker::v1::GpuHistory* history = &worker::v1::GpuHistory::default_instance();
  const v1::CheckSpec* daemon_floors = &v1::CheckSpec::default_instance();
  double unix_seconds = 0;

  Results results() const { return Results(gpu.measurements); }
};

// Adds to the finding that was just made. It is invalid after the next one is added.
class FindingBuilder {
 public:
  explicit FindingBuilder(v1::Finding& finding) : finding_(finding) {}

  FindingBuilder& Advise(const std::string& advice);
  FindingBuilder& Subject(const std::string& key, const std::string& value);
  // Takes the named fields of a measurement as the subject, where they are present.
  FindingBuilder& Subject(const v1::Measurement& measurement,
                          const std::vector<std::string>& fields);
  FindingBuilder& CodeSketch(const std::string& code);
  // `cause` is unspecified for a pass.
  FindingBuilder& Verdict(v1::Verdict verdict, v1::Cause cause);
  // For the fields that only one kind of finding has.
  v1::Finding& message() { return finding_; }
  // Says that the run left this GPU out, or could not finish it.
  FindingBuilder& SkipReason(v1::ErrorReason reason);

  template <typename Number>
  FindingBuilder& Value(const std::string& name, Number value) {
    return SetValue(name, static_cast<double>(value));
  }

 private:
  FindingBuilder& SetValue(const std::string& name, double value);

  v1::Finding& finding_;
};

class Findings {
 public:
  explicit Findings(uint32_t gpu) : gpu_(gpu) {}

  // `code` is a stable snake_case name for programs. Clients name the GPU if `message` does not.
  FindingBuilder Add(const std::string& code, const std::string& message,
                     v1::Severity severity = v1::SEVERITY_INFO);
  FindingBuilder Warn(const std::string& code, const std::string& message) {
    return Add(code, message, v1::SEVERITY_WARNING);
  }

  const std::vector<v1::Finding>& list() const { return list_; }

 private:
  uint32_t gpu_;
  std::vector<v1::Finding> list_;
};

// Says that a run went on without this GPU, because of `error`.
v1::Finding LeftOut(uint32_t gpu, const v1::ErrorDetail& error);

// Whether `a` is faster than `b` by over 5%, and their confidence intervals do not overlap.
bool IsClearlyFaster(const v1::Measurement& a, const v1::Measurement& b);
// Whether neither is clearly faster, although their medians are over 5% apart.
bool DifferWithinNoise(const v1::Measurement& a, const v1::Measurement& b);

// Phrases that findings share.
std::string TimeOf(const v1::Measurement& measurement);
std::string RateOf(const v1::Measurement& measurement);
std::string Percent(double fraction);
// "2.1 times as fast as", "1.4 times as slow as" or "about as fast as".
std::string RatioInWords(double seconds, double other_seconds);
// The same without the last "as".
std::string TimesInWords(double seconds, double other_seconds);
// "to the GPU", "from the GPU" or "within the GPU".
std::string DirectionInWords(const v1::Measurement& measurement);

}  // namespace gpuferry
