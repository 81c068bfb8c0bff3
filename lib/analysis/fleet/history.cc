#include "lib/analysis/fleet/history.h"

#include <algorithm>
#include <cmath>

#include "lib/analysis/compare/compare.h"
#include "lib/base/units.h"
#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/times.h"

namespace gpuferry::fleet {
namespace {

using HistoryRow = v1::FleetHistoryRow;

std::string KeyOf(const v1::Device& gpu) {
  if (!gpu.uuid().empty()) return gpu.uuid();
  return gpu.has_pci_bus_id() ? gpu.pci_bus_id() : std::to_string(gpu.index());
}

void AddRateChange(const std::string& what, double before, double after, HistoryRow& row) {
  if (std::abs(after / before - 1) < compare::kDefaultThreshold) return;
  v1::Difference& change = *row.add_changes();
  change.set_what(what);
  change.set_before(FormatRate(before));
  change.set_after(FormatRate(after));
}

// Lower is worse. Among equals, the one that has been bad for longest comes first.
auto HistoryUrgency(const HistoryRow& row) {
  return std::tuple(row.standing(), -row.verdict(), SeverityRank(row.likely_cause()),
                    row.bad_since_time().seconds());
}

}  // namespace

void HistoryDigest::Past::Add(const v1::CheckRecord& check, bool in_window) {
  const bool is_latest = !latest;
  const bool passed = check.verdict() == v1::VERDICT_PASS;
  if (is_latest) latest = check;
  if (in_window) ++checks_in_window;
  if (seeking == Seeking::kLastBad) {
    if (NeedsAction(check.verdict(), check.likely_cause()) && (is_latest || in_window)) {
      last_bad = first_bad = check;
      seeking = Seeking::kFirstBad;
    } else if (passed) {
      good_since = check.time();
    }
  } else if (seeking == Seeking::kFirstBad && !passed) {
    first_bad = check;
  } else if (seeking == Seeking::kBeforeStep) {
    before = check;
    seeking = Seeking::kNothing;
  } else if (seeking != Seeking::kNothing) {
    // The step can be older than the first check that was sure of it.
    if (!before) before = check;
    const v1::UsualLevel& usual = first_bad.usual();
    const bool step_is_older = usual.has_slower_since_run_id() &&
                               usual.slower_since_time().seconds() <= check.time().seconds();
    seeking = check.run_id() == usual.slower_since_run_id() ? Seeking::kBeforeStep
              : step_is_older                               ? Seeking::kStep
                                                            : Seeking::kNothing;
  }
}

void HistoryDigest::Past::DescribeSpell(HistoryRow& row) const {
  *row.mutable_bad_since_time() =
      first_bad.has_bad_since_time() ? first_bad.bad_since_time() : first_bad.time();
  row.set_maybe_earlier(!before && !first_bad.has_bad_since_time());
  if (!before) return;
  if (first_bad.usual().has_slower_since_time())
    *row.mutable_slower_since_time() = first_bad.usual().slower_since_time();
  if (HasFigures(*before) && HasFigures(first_bad)) {
    AddRateChange("h2d", before->h2d_bytes_per_second(), first_bad.h2d_bytes_per_second(), row);
    AddRateChange("d2h", before->d2h_bytes_per_second(), first_bad.d2h_bytes_per_second(), row);
  }
  for (const v1::Difference& change :
       compare::Differences(before->environment(), first_bad.environment())) {
    // The simulator's settings are long, and no real host has them.
    if (change.what() != "simulation") *row.add_changes() = change;
  }
}

HistoryDigest::HistoryDigest(const v1::ListDevicesResponse& devices, HistoryWindow window,
                             absl::Time now)
    : devices_(devices), window_(window), unix_now_(static_cast<double>(absl::ToUnixSeconds(now))) {
  for (const v1::Device& gpu : devices.environment().devices()) {
    if (!IsHidden(gpu)) gpus_[KeyOf(gpu)].device = gpu;
  }
  for (const v1::Device& gpu : devices.environment().other_devices()) {
    if (IsLost(gpu)) gpus_[KeyOf(gpu)].device = gpu;
  }
}

void HistoryDigest::Add(const v1::CheckRecord& check) {
  if (check.simulated() != devices_.simulated() || check.environment().devices().empty()) return;
  if (newest_run_.empty()) newest_run_ = check.run_id();
  in_window_ = AgeOf(check.time(), unix_now_).value_or(0) <= window_.since_seconds;
  const v1::Device& gpu = check.environment().devices(0);
  const std::string key = gpus_.contains(gpu.pci_bus_id()) ? gpu.pci_bus_id() : KeyOf(gpu);
  if (gpus_.contains(key) || check.run_id() == newest_run_) gpus_[key].Add(check, in_window_);
}

bool HistoryDigest::WantsMore() const {
  return in_window_ || std::ranges::any_of(gpus_, [](const auto& each) {
           const Past& past = each.second;
           return !past.latest || (past.last_bad && past.seeking != Past::Seeking::kNothing);
         });
}

std::optional<HistoryRow> HistoryDigest::RowOf(const Past& past) const {
  const v1::CheckRecord latest = past.latest.value_or(v1::CheckRecord());
  const v1::Device& gpu = past.device ? *past.device : latest.environment().devices(0);
  HistoryRow row;
  row.set_gpu(gpu.index());
  if (!gpu.name().empty()) row.set_gpu_name(gpu.name());
  if (!gpu.uuid().empty()) row.set_gpu_uuid(gpu.uuid());
  row.set_checks(past.checks_in_window);
  if (past.latest) {
    row.set_run_id(latest.run_id());
    *row.mutable_check_time() = latest.time();
    row.set_verdict(latest.verdict());
  }
  if (latest.has_likely_cause()) row.set_likely_cause(latest.likely_cause());
  if (HasFigures(latest)) {
    row.set_h2d_bytes_per_second(latest.h2d_bytes_per_second());
    row.set_d2h_bytes_per_second(latest.d2h_bytes_per_second());
  }

  if (latest.likely_cause() != v1::CAUSE_GPU_MISSING && (!past.device || IsLost(gpu))) {
    // It has gone since its latest check. Unless the host is short of a GPU, it was replaced.
    const v1::Environment& host = devices_.environment();
    if (!past.device &&
        !(host.has_gpu_count() && host.gpu_count() < latest.environment().gpu_count()))
      return std::nullopt;
    row.set_standing(v1::HISTORY_STANDING_BAD);
    row.set_verdict(past.device ? v1::VERDICT_FAIL : v1::VERDICT_WARN);
    row.set_likely_cause(v1::CAUSE_GPU_MISSING);
  } else if (!past.latest) {
    row.set_standing(v1::HISTORY_STANDING_UNCHECKED);
  } else if (NeedsAction(latest.verdict(), latest.likely_cause())) {
    row.set_standing(v1::HISTORY_STANDING_BAD);
    past.DescribeSpell(row);
  } else if (AgeOf(latest.time(), unix_now_).value_or(INFINITY) >= window_.max_age_seconds) {
    row.set_standing(v1::HISTORY_STANDING_OLD);
  } else if (latest.verdict() != v1::VERDICT_PASS) {
    row.set_standing(v1::HISTORY_STANDING_INCONCLUSIVE);
  } else if (past.last_bad) {
    row.set_standing(v1::HISTORY_STANDING_RECOVERED);
    row.set_likely_cause(past.last_bad->likely_cause());
    *row.mutable_recovery_time() = past.good_since;
    past.DescribeSpell(row);
  } else {
    row.set_standing(v1::HISTORY_STANDING_GOOD);
  }
  return row;
}

std::vector<HistoryRow> HistoryDigest::Rows() const {
  std::vector<HistoryRow> rows;
  for (const auto& [key, past] : gpus_) {
    if (std::optional<HistoryRow> row = RowOf(past)) rows.push_back(*std::move(row));
  }
  std::ranges::stable_sort(rows, {}, &HistoryRow::gpu);
  return rows;
}

v1::FleetHistory SumUpHistory(std::vector<std::vector<HistoryRow>> hosts, HistoryWindow window) {
  for (std::vector<HistoryRow>& rows : hosts) std::ranges::stable_sort(rows, {}, HistoryUrgency);
  std::ranges::stable_sort(hosts, {},
                           [](const auto& rows) { return HistoryUrgency(rows.front()); });
  v1::FleetHistory fleet;
  fleet.set_since_seconds(window.since_seconds);
  fleet.set_max_age_seconds(window.max_age_seconds);
  for (std::vector<HistoryRow>& rows : hosts) {
    const v1::HistoryStanding worst = rows.front().standing();
    for (HistoryRow& row : rows) (*fleet.add_rows() = std::move(row)).set_host_standing(worst);
  }
  return fleet;
}

}  // namespace gpuferry::fleet
