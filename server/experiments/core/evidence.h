// What findings are drawn from, and the phrases that they share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpuferry/worker/v1/worker.pb.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/model/findings.h"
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
  using Fields = std::vector<std::string>;

  Results() = default;
  explicit Results(const std::vector<v1::Measurement>& measurements);
  explicit Results(const v1::Run& run);

  Results Where(const Test& test) const;
  Results Except(const Test& test) const { return Where(std::not_fn(test)); }
  // Those with all of these enum values, such as With(v1::MEMORY_PINNED, v1::ENGINE_COPY).
  Results With(auto... values) const {
    return Where([&](const v1::Measurement& m) { return (Is(m, values) && ...); });
  }
  // Those that agree with `model` in the named fields.
  Results Like(const v1::Measurement& model, const Fields& fields) const;
  // Those that agree with each other in the named fields, group by group.
  std::vector<Results> GroupedBy(const Fields& fields) const;

  // These give null if there is none.
  const v1::Measurement* First(const Test& test) const;
  const v1::Measurement* Of(auto... values) const {
    return First([&](const v1::Measurement& m) { return (Is(m, values) && ...); });
  }
  // The first that matches a finding's subject, all of whose keys are fields of a measurement.
  const v1::Measurement* NamedBy(const v1::Finding& finding) const;
  const v1::Measurement* Fastest() const;
  const v1::Measurement* HighestRate() const;

  bool empty() const { return rows_.empty(); }
  size_t size() const { return rows_.size(); }
  const v1::Measurement& front() const { return *rows_.front(); }
  const v1::Measurement& back() const { return *rows_.back(); }
  auto begin() const { return rows_.begin(); }
  auto end() const { return rows_.end(); }

 private:
  static bool Is(const v1::Measurement& m, v1::Allocation value) { return m.allocation() == value; }
  static bool Is(const v1::Measurement& m, v1::Call value) { return m.call() == value; }
  static bool Is(const v1::Measurement& m, v1::Direction value) { return m.direction() == value; }
  static bool Is(const v1::Measurement& m, v1::Dtype value) { return m.dtype() == value; }
  static bool Is(const v1::Measurement& m, v1::Engine value) { return m.engine() == value; }
  static bool Is(const v1::Measurement& m, v1::Fix value) { return m.fix() == value; }
  static bool Is(const v1::Measurement& m, v1::Memory value) { return m.memory() == value; }
  static bool Is(const v1::Measurement& m, v1::Phase value) { return m.phase() == value; }
  static bool Is(const v1::Measurement& m, v1::Strategy value) { return m.strategy() == value; }
  static bool Is(const v1::Measurement& m, v1::Tuning value) { return m.tuning() == value; }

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

// Says that a run went on without this GPU, because of `error`.
v1::Finding LeftOut(uint32_t gpu, const v1::ErrorDetail& error);

// How many times as fast as `b` `a` is. It is NaN, which a finding leaves out, if either is null.
double Speedup(const v1::Measurement* a, const v1::Measurement* b);
// Whether `a` is faster than `b` by over 5%, and their confidence intervals do not overlap. False
// if either is null.
bool IsClearlyFaster(const v1::Measurement* a, const v1::Measurement* b);
// Whether neither is clearly faster, although their medians are over 5% apart.
bool DifferWithinNoise(const v1::Measurement* a, const v1::Measurement* b);

std::string TimeOf(const v1::Measurement& m);
std::string RateOf(const v1::Measurement& m);
std::string Percent(double fraction);
// "2.1 times as fast", "1.4 times as slow" or "about as fast".
std::string SpeedInWords(double speedup);
std::string SpeedInWords(const v1::Measurement* a, const v1::Measurement* b);
// "to the GPU", "from the GPU" or "within the GPU".
std::string DirectionInWords(const v1::Measurement& m);

}  // namespace gpuferry
