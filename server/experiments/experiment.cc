#include "server/experiments/experiment.h"

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/model/names.h"
#include "common/model/run.h"
#include "server/experiments/spec_rules.h"

namespace gpuferry {
namespace {

constexpr std::array kExperiments = {&kTransferExperiment, &kOverlapExperiment, &kOffloadExperiment,
                                     &kFileExperiment,     &kAdviseExperiment,  &kCheckExperiment,
                                     &kTopologyExperiment};

absl::Status ResolveSampling(v1::Sampling& sampling) {
  if (!sampling.has_precision()) sampling.set_precision(0.01);
  if (!sampling.has_min_samples()) sampling.set_min_samples(9);
  if (!sampling.has_case_seconds()) sampling.set_case_seconds(0.1);
  RETURN_IF_ERROR(CheckRange("sampling.precision", sampling.precision(), 0.0001, 0.5));
  RETURN_IF_ERROR(CheckRange("sampling.min_samples", sampling.min_samples(), 1, 1000));
  return CheckRange("sampling.case_seconds", sampling.case_seconds(), 0, 600);
}

}  // namespace

void Needs::Hold(MemoryKind kind, uint64_t bytes) {
  if (kind != MemoryKind::kDevice) host_bytes = SaturatingAdd(host_bytes, bytes);
  if (kind == MemoryKind::kDevice || kind == MemoryKind::kManaged) {
    device_bytes = SaturatingAdd(device_bytes, bytes);
  } else if (kind != MemoryKind::kPageable) {
    pinned_bytes = SaturatingAdd(pinned_bytes, bytes);
  }
}

void Needs::Measure(uint64_t count, uint64_t bytes_each) {
  cases = SaturatingAdd(cases, count);
  measured_bytes = SaturatingAdd(measured_bytes, SaturatingMultiply(count, bytes_each));
}

void Needs::Then(const Needs& next) {
  host_bytes = std::max(host_bytes, next.host_bytes);
  pinned_bytes = std::max(pinned_bytes, next.pinned_bytes);
  device_bytes = std::max(device_bytes, next.device_bytes);
  cases = SaturatingAdd(cases, next.cases);
  measured_bytes = SaturatingAdd(measured_bytes, next.measured_bytes);
}

absl::Status Bench::MeasureAndReport(const std::vector<Case>& cases, v1::Clock clock) const {
  ASSIGN_OR_RETURN(const Measurements measured, harness.Measure(cases, clock));
  reporter.Report(measured);
  return absl::OkStatus();
}

absl::StatusOr<const Experiment*> FindExperiment(const v1::RunSpec& spec) {
  std::vector<std::string> names;
  for (const Experiment* experiment : kExperiments) {
    if (experiment->name == ExperimentOf(spec)) return experiment;
    names.push_back(NameOf(experiment->name));
  }
  return BadInput("the spec needs a recipe, or one of {}", ListInWords(names, "or"));
}

absl::Status ResolveExperiment(v1::RunSpec& spec, const Site& site) {
  ASSIGN_OR_RETURN(const Experiment* experiment, FindExperiment(spec));
  if (const absl::Status status = experiment->resolve(spec, site); !status.ok()) {
    // Every such message begins with a field's name.
    return Error(status.code(), "{}.{}", NameOf(experiment->name), MessageOf(status));
  }
  return ResolveSampling(*spec.mutable_sampling());
}

}  // namespace gpuferry
