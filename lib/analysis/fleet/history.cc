#include "lib/analysis/fleet/history.h"

#include <algorithm>
#include <cmath>

#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/times.h"

namespace gpuferry::fleet {
namespace {

using HistoryRow = v1::FleetHistoryRow;

v1::HistoryStanding StandingOf(const v1::GpuHealth& gpu, HistoryWindow window, double unix_now) {
  if (gpu.needs_action()) return v1::HISTORY_STANDING_BAD;
  if (!gpu.has_check_time()) return v1::HISTORY_STANDING_UNCHECKED;
  if (AgeOf(gpu.check_time(), unix_now).value_or(INFINITY) >= window.max_age_seconds)
    return v1::HISTORY_STANDING_OLD;
  if (gpu.verdict() != v1::VERDICT_PASS) return v1::HISTORY_STANDING_INCONCLUSIVE;
  const bool recovered = gpu.has_spell() && AgeOf(gpu.spell().end_time(), unix_now).value_or(0) <=
                                                window.since_seconds;
  return recovered ? v1::HISTORY_STANDING_RECOVERED : v1::HISTORY_STANDING_GOOD;
}

// Lower is worse. Among equals, the one that has been bad for longest comes first.
auto HistoryUrgency(const HistoryRow& row) {
  return std::tuple(row.standing(), row.fitness() != v1::FITNESS_UNFIT, -row.verdict(),
                    SeverityRank(row.likely_cause()), row.bad_since_time().seconds());
}

}  // namespace

HistoryRow HistoryRowOf(const v1::GpuHealth& gpu, HistoryWindow window, absl::Time now) {
  HistoryRow row;
  row.set_gpu(gpu.index());
  row.set_fitness(gpu.fitness());
  row.set_standing(StandingOf(gpu, window, static_cast<double>(absl::ToUnixSeconds(now))));
  if (gpu.has_name()) row.set_gpu_name(gpu.name());
  if (gpu.has_uuid()) row.set_gpu_uuid(gpu.uuid());
  if (gpu.has_verdict()) row.set_verdict(gpu.verdict());
  if (gpu.has_cause()) row.set_likely_cause(gpu.cause());
  if (gpu.has_suspect_setting()) row.set_suspect_setting(gpu.suspect_setting());
  if (gpu.has_run_id()) row.set_run_id(gpu.run_id());
  if (gpu.has_check_time()) *row.mutable_check_time() = gpu.check_time();
  if (!gpu.needs_action() && row.standing() != v1::HISTORY_STANDING_RECOVERED) return row;
  const v1::BadSpell& spell = gpu.spell();
  row.set_likely_cause(spell.cause());
  *row.mutable_bad_since_time() = spell.start_time();
  *row.mutable_changes() = spell.changes();
  if (spell.has_slower_since_time()) *row.mutable_slower_since_time() = spell.slower_since_time();
  if (spell.has_end_time()) *row.mutable_recovery_time() = spell.end_time();
  return row;
}

void CountCheck(const v1::CheckRecord& check, std::vector<HistoryRow>& rows) {
  if (check.environment().devices().empty()) return;
  const auto row =
      std::ranges::find(rows, check.environment().devices(0).uuid(), &HistoryRow::gpu_uuid);
  if (row == rows.end()) return;
  row->set_checks(row->checks() + 1);
  if (row->checks() > 1 || !HasFigures(check)) return;
  row->set_h2d_bytes_per_second(check.h2d_bytes_per_second());
  row->set_d2h_bytes_per_second(check.d2h_bytes_per_second());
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
