#include "lib/analysis/fleet/baseline.h"

#include <algorithm>
#include <cmath>

#include "lib/model/causes.h"
#include "lib/model/checks.h"
#include "lib/model/names.h"
#include "lib/model/run.h"
#include "lib/model/times.h"

namespace gpuferry::fleet {
namespace {

using BaselineRow = v1::FleetBaselineRow;

BaselineRow RowFor(const v1::Device& gpu) {
  BaselineRow row;
  row.set_gpu(gpu.index());
  if (!gpu.name().empty()) row.set_gpu_name(gpu.name());
  if (!gpu.uuid().empty()) row.set_gpu_uuid(gpu.uuid());
  return row;
}

BaselineRow RowFor(const v1::Run& check, v1::CheckRecord record) {
  BaselineRow row = RowFor(record.environment().devices(0));
  // A check with floors of its own can pass a GPU that the standard check would not.
  if (const v1::Finding* finding = VerdictOn(check, row.gpu());
      finding != nullptr && finding->standard_verdict() > record.verdict())
    SetVerdict(finding->standard_verdict(), finding->standard_cause(), record);
  row.set_verdict(record.verdict());
  if (record.has_likely_cause()) row.set_likely_cause(record.likely_cause());
  if (IsEvidence(record)) {
    row.set_h2d_bytes_per_second(record.h2d_bytes_per_second());
    row.set_d2h_bytes_per_second(record.d2h_bytes_per_second());
  }
  if (record.verdict() != v1::VERDICT_PASS) {
    row.set_message(fmt::format("{} ({})",
                                record.verdict() == v1::VERDICT_FAIL ? "failed" : "had a warning",
                                SummaryOf(record.likely_cause()).words));
  } else if (!IsEvidence(record)) {
    row.set_message("measured beside other work");
  }
  return row;
}

// Lower is worse.
auto Urgency(const BaselineRow& row) {
  return std::tuple(row.outcome(), -row.verdict(), SeverityRank(row.likely_cause()));
}

}  // namespace

bool WasCarriedOut(const v1::Run& check) {
  if (!HasEnded(check.state())) return false;
  return check.state() == v1::RUN_STATE_SUCCEEDED || check.state() == v1::RUN_STATE_FAILED ||
         check.has_verdict();
}

BaselineReview ReviewBaseline(const v1::Run& check, const v1::Environment& host,
                              double max_age_seconds, absl::Time now) {
  std::vector<BaselineRow> rows;
  for (const v1::CheckRecord& record : CheckRecordsOf(check)) rows.push_back(RowFor(check, record));
  const bool succeeded = check.state() == v1::RUN_STATE_SUCCEEDED;
  const bool possible =
      succeeded && std::ranges::any_of(rows, &BaselineRow::has_h2d_bytes_per_second);
  for (const v1::Device& gpu : host.devices()) {
    const auto same = [&](const BaselineRow& row) {
      return gpu.uuid().empty() ? row.gpu() == gpu.index() : row.gpu_uuid() == gpu.uuid();
    };
    if (succeeded && !IsHidden(gpu) && std::ranges::none_of(rows, same))
      rows.emplace_back(RowFor(gpu)).set_message("left out of the check");
  }
  if (!possible && std::ranges::none_of(rows, &BaselineRow::has_message)) {
    rows.emplace_back().set_message(
        fmt::format("the check ended as {}: {}", NameOf(check.state()), check.error().message()));
  }
  const std::optional<double> age =
      AgeOf(check.end_time(), static_cast<double>(absl::ToUnixSeconds(now)));
  if (age.value_or(INFINITY) >= max_age_seconds) {
    rows.emplace_back().set_message(age ? "the check is older than --max-age"
                                        : "the check is dated in the future");
  }
  for (BaselineRow& row : rows) {
    row.set_run_id(check.id());
    *row.mutable_check_time() = check.end_time();
  }
  return {std::move(rows), possible};
}

v1::FleetBaselines SumUpBaselines(std::vector<std::vector<BaselineRow>> hosts) {
  for (std::vector<BaselineRow>& rows : hosts) std::ranges::stable_sort(rows, {}, Urgency);
  std::ranges::stable_sort(hosts, {}, [](const auto& rows) { return Urgency(rows.front()); });
  v1::FleetBaselines fleet;
  for (std::vector<BaselineRow>& rows : hosts) {
    for (BaselineRow& row : rows) *fleet.add_rows() = std::move(row);
  }
  return fleet;
}

}  // namespace gpuferry::fleet
