#include "server/experiments/core/warning_signs.h"

#include <absl/strings/str_join.h>

#include "lib/model/checks.h"
#include "lib/model/links.h"

namespace gpuferry {
namespace {

// A healthy link has a stray error now and then, and a healthy H100 up to 200 from boot.
constexpr uint64_t kFewestErrorsInRun = 5;
constexpr uint64_t kFewestErrorsBetweenChecks = 250;
constexpr double kLowestErrorsAnHour = 60;

struct Counter {
  const char* code;
  v1::Cause cause;
  const char* noun;
  uint64_t (v1::Device::*total)() const;
  bool (v1::Device::*has_total)() const;
  uint64_t (v1::Device::*in_run)() const;
};

std::optional<WarningSign> FindErrors(const Counter& counter, const Evidence& evidence) {
  const v1::Device& device = evidence.gpu.device;
  const auto sign = [&](uint64_t count, const std::string& when, const char* key) {
    return WarningSign{counter.code,
                       {counter.cause, "the link is losing packets",
                        "Reseat the card and its riser, or report the host to your provider."},
                       fmt::format("{} {}", Counted(count, counter.noun), when),
                       {{key, static_cast<double>(count)}}};
  };
  if (const uint64_t in_run = (device.*counter.in_run)(); in_run >= kFewestErrorsInRun)
    return sign(in_run, "during the check", "in_run");

  const worker::v1::GpuHistory& history = *evidence.history;
  const v1::CheckRecord& last =
      history.checks().empty() ? history.baseline() : *history.checks().rbegin();
  if (!HasFigures(last) || !(last.environment().devices(0).*counter.has_total)())
    return std::nullopt;
  const uint64_t before = (last.environment().devices(0).*counter.total)();
  const uint64_t now = (device.*counter.total)();
  const double elapsed = evidence.unix_seconds - static_cast<double>(last.time().seconds());
  if (elapsed < 0) return std::nullopt;  // The clock was set back, so the rate is unknown.
  const double seconds = std::max(1.0, elapsed);
  if (now < before + kFewestErrorsBetweenChecks ||
      static_cast<double>(now - before) < kLowestErrorsAnHour * seconds / 3600) {
    return std::nullopt;
  }
  return sign(now - before, fmt::format("in the {} since its last check", FormatSeconds(seconds)),
              "since_last_check");
}

}  // namespace

std::vector<WarningSign> ReportedSigns(const Evidence& evidence) {
  using v1::Device;
  std::vector<WarningSign> signs;
  for (const Counter& counter :
       {Counter{"pcie_replays", v1::CAUSE_PCIE_REPLAYS, "replay", &Device::pcie_replays,
                &Device::has_pcie_replays, &Device::pcie_replays_in_run},
        Counter{"aer_errors", v1::CAUSE_AER_ERRORS, "AER error", &Device::aer_errors,
                &Device::has_aer_errors, &Device::aer_errors_in_run}}) {
    if (const std::optional<WarningSign> sign = FindErrors(counter, evidence))
      signs.push_back(*sign);
  }
  if (const auto& reasons = evidence.gpu.device.throttling(); !reasons.empty()) {
    signs.push_back({"throttling",
                     {v1::CAUSE_THROTTLING, "the GPU is throttling",
                      "Look at its cooling and power with nvidia-smi -q -d PERFORMANCE."},
                     absl::StrJoin(reasons, ", ")});
  }
  return signs;
}

FindingBuilder ExplainSign(const WarningSign& sign, bool with_advice, Findings& findings) {
  FindingBuilder finding = findings.Warn(sign.code, "{}: {}.", sign.diagnosis.words, sign.detail);
  for (const auto& [name, value] : sign.values) finding.Value(name, value);
  return finding.AdviseIf(with_advice, sign.diagnosis.advice);
}

void ExplainHardware(const Evidence& evidence, Findings& findings) {
  const v1::Device& gpu = evidence.gpu.device;
  std::vector<WarningSign> signs = ReportedSigns(evidence);
  // The generation is no evidence, since a light load can leave it low.
  if (gpu.path_visibility() == v1::PATH_VISIBILITY_COMPLETE && !gpu.path().empty() &&
      gpu.link().has_width() && gpu.link().width() < gpu.path(0).max_link().width()) {
    signs.insert(
        signs.begin(),
        {"link_trained_down",
         {v1::CAUSE_LINK_TRAINED_DOWN, "the link has trained down", "Run 'gpuferry check'."},
         fmt::format("it ran at {}, and is wired for {}", DescribeLink(gpu.link()),
                     DescribeLink(gpu.path(0).max_link()))});
  }
  for (const WarningSign& sign : signs) {
    FindingBuilder finding = ExplainSign(sign, true, findings);
    finding->set_likely_cause(sign.diagnosis.cause);
    // The run's figures are true of the machine as it is, and only a check judges it.
    finding->set_severity(v1::SEVERITY_INFO);
  }
}

}  // namespace gpuferry
