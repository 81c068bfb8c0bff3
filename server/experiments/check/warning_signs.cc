#include <absl/strings/str_join.h>

#include "lib/model/checks.h"
#include "server/experiments/check/diagnosis.h"

namespace gpuferry {
namespace {

// A healthy link has a stray error now and then, and a healthy H100 up to 200 from boot.
constexpr uint64_t kFewestErrorsInRun = 5;
constexpr uint64_t kFewestErrorsBetweenChecks = 250;
constexpr double kLowestErrorsAnHour = 60;
// Healthy machines reach 73%: a K80 in a cloud, or an H100 on a busy host.
constexpr double kSlowDirectionBelow = 0.68;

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

std::optional<WarningSign> FindSlowDirection(const v1::Device& device, const Figures& figures) {
  const bool sending = figures.pinned.h2d < figures.pinned.d2h;
  const double best = sending ? figures.best_pinned.h2d : figures.best_pinned.d2h;
  if (device.confidential_computing() || best >= kSlowDirectionBelow * figures.pinned.higher())
    return std::nullopt;
  const double share = figures.pinned.lower() / figures.pinned.higher();
  return WarningSign{
      "one_direction_slow",
      {v1::CAUSE_ONE_DIRECTION_SLOW, "one direction is slow",
       "As root, look at MaxPayload, MaxReadReq and relaxed ordering in lspci -vv, and try a slot "
       "on the other CPU or chipset."},
      fmt::format("copies {} the GPU reach {} of the other way", sending ? "to" : "from",
                  Percent(share)),
      {{"share", share}}};
}

// Pageable copies are limited by one CPU thread, which reaches 2 GB/s even on a busy host, so their
// share of a fast link is small when all is well.
std::optional<WarningSign> FindSlowPageable(const v1::Device& device, const Figures& figures) {
  const Rates& best = figures.best_pageable;
  const double pinned = figures.pinned.lower();
  const bool one_way = best.lower() < std::min(1e9, 0.15 * pinned);
  const bool both_ways = best.higher() < std::min(4e9, 0.08 * pinned);
  if (device.confidential_computing() || best.lower() <= 0 || !(one_way || both_ways))
    return std::nullopt;
  return WarningSign{
      "pageable_slow",
      {v1::CAUSE_PAGEABLE_SLOW, "pageable memory, which most programs use, is far too slow",
       "Look for swapping, a tight CPU limit, or a CPU stuck at a low clock."},
      figures.pageable.InWords(),
      {{"h2d_bytes_per_second", figures.pageable.h2d},
       {"d2h_bytes_per_second", figures.pageable.d2h}}};
}

}  // namespace gpuferry
