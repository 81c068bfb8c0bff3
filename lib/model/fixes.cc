#include "lib/model/fixes.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/model/names.h"
#include "lib/model/run.h"

namespace gpuferry {

bool IsUnchanged(const v1::Measurement& measurement) {
  return measurement.fix() == v1::FIX_NONE && !measurement.profiled() &&
         !measurement.outside_loop();
}

bool MissedItsRecording(const v1::Run& run, uint32_t gpu) {
  return std::ranges::any_of(run.findings(), [&](const v1::Finding& finding) {
    return finding.code() == "replay_mismatch" && finding.gpu() == gpu;
  });
}

std::optional<v1::TimeSplit> TimeSplitOf(const v1::Run& run) {
  const auto found = std::ranges::find(run.findings(), "time_split", &v1::Finding::code);
  if (found == run.findings().end()) return std::nullopt;
  v1::TimeSplit split = TimeSplitOf(*found);
  split.set_one_step(run.spec().replay().profile().loop());
  return std::isnormal(split.seconds()) ? std::optional(split) : std::nullopt;
}

v1::TimeSplit TimeSplitOf(const v1::Finding& finding) {
  const auto seconds = [&](const char* name) { return std::fmax(ValueOf(finding, name), 0); };
  v1::TimeSplit split;
  split.set_kernel_seconds(seconds("kernel_seconds"));
  split.set_exposed_copy_seconds(seconds("exposed_copy_seconds"));
  split.set_idle_seconds(seconds("idle_seconds"));
  split.set_other_copy_seconds(seconds("other_copy_seconds"));
  if (finding.values().count("launches") > 0) split.set_launches(seconds("launches"));
  split.set_seconds(split.kernel_seconds() + split.exposed_copy_seconds() + split.idle_seconds());
  return split;
}

double ProfilerSeconds(const v1::Profile& profile) {
  double seconds = 0;
  for (const v1::Operation& each : profile.operations()) seconds += each.profiler_seconds();
  return seconds;
}

bool Allows(v1::Framework framework, v1::Fix fix) {
  // JAX owns its host buffers and its waits, and its arrays cannot be written.
  return framework != v1::FRAMEWORK_JAX || fix == v1::FIX_NONE || fix == v1::FIX_PACK ||
         fix == v1::FIX_AHEAD || fix == v1::FIX_ACCELERATE;
}

bool IsUpperBound(v1::Fix fix) {
  return fix == v1::FIX_PACK || fix == v1::FIX_ASYNC || fix == v1::FIX_AHEAD || fix == v1::FIX_ALL;
}

bool IsUpperBound(v1::Fix fix, const v1::Profile& profile) {
  return IsUpperBound(fix) || (fix > v1::FIX_NONE && profile.staging_is_guessed());
}

std::string NameOfCase(const v1::Measurement& replay) {
  const std::map<v1::Fix, std::string> names = {
      {v1::FIX_NONE, replay.profiled() ? "as recorded" : "unchanged"},
      {v1::FIX_ACCELERATE, "gpuferry accelerate"},
      {v1::FIX_PACK, "pack small copies"},
      {v1::FIX_STAGE, "stage the copies"},
      {v1::FIX_PIN, "pin and reuse"},
      {v1::FIX_ASYNC, "async copies"},
      {v1::FIX_AHEAD, "send a step ahead"},
      {v1::FIX_ALL, "all together"}};
  return names.contains(replay.fix()) ? names.at(replay.fix()) : NameOf(replay.fix());
}

std::string PassOf(const v1::Profile& profile) { return profile.loop() ? "step" : "pass"; }

std::string ShareOfTime(double share) {
  if (share > 0 && share < 0.001) return "under 0.1%";
  return fmt::format("{:.{}f}%", share * 100, share > 0 && share < 0.0995 ? 1 : 0);
}

std::string TitleOf(v1::Framework framework) {
  if (framework == v1::FRAMEWORK_PYTORCH) return "PyTorch";
  if (framework == v1::FRAMEWORK_CUPY) return "CuPy";
  if (framework == v1::FRAMEWORK_NUMBA) return "Numba";
  return framework == v1::FRAMEWORK_JAX ? "JAX" : "CUDA C++";
}

bool UsesHugePages(v1::Framework framework) {
  return framework == v1::FRAMEWORK_CUPY || framework == v1::FRAMEWORK_NUMBA ||
         framework == v1::FRAMEWORK_JAX;
}

}  // namespace gpuferry
