// The parts of the Store that are derived from the events: lists, checks and latest values.
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <set>

#include "lib/base/text.h"
#include "lib/model/cases.h"
#include "lib/model/checks.h"
#include "lib/model/errors.h"
#include "lib/model/labels.h"
#include "lib/model/run.h"
#include "server/daemon/store/store.h"

namespace gpuferry {
namespace {

constexpr size_t kListPageBytes = 2 * kMiB;
constexpr std::string_view kSummaryColumns =
    "SELECT summary, last_sequence, measurements, baseline, serial, "
    "(SELECT max(verdict) FROM checks WHERE checks.run = runs.serial)";

// A fixed list, so that the number of metric series is bounded whatever users run.
constexpr std::array kExportedSizes = {4 * kKiB,  64 * kKiB,  kMiB,       16 * kMiB,
                                       64 * kMiB, 256 * kMiB, 512 * kMiB, kGiB};

bool IsExported(const v1::Measurement& m) {
  const bool plain_copy = m.has_direction() && !m.has_numa_node() && !m.has_peer_gpu() &&
                          !m.has_all_at_once() && !m.has_streams() && !m.has_copies();
  return plain_copy && IsMeasured(m) && std::ranges::count(kExportedSizes, m.bytes()) > 0;
}

absl::StatusOr<v1::Run> ReadSummary(const Row& row) {
  ASSIGN_OR_RETURN(v1::Run run, row.Parse<v1::Run>(0));
  run.set_last_sequence(row.Integer(1));
  run.set_measurement_count(static_cast<uint32_t>(row.Integer(2)));
  run.set_baseline(row.Integer(3) != 0);
  if (row.Integer(5) != 0) run.set_verdict(static_cast<v1::Verdict>(row.Integer(5)));
  return run;
}

// A page goes backwards from the serial number in its token.
struct Paging {
  int64_t before = INT64_MAX;
  int64_t size = 50;

  static absl::StatusOr<Paging> Of(const std::string& token, uint32_t size) {
    Paging paging;
    if (!token.empty() && !absl::SimpleAtoi(token, &paging.before))
      return BadInput("page_token: {} did not come from this daemon", Quoted(token));
    if (size > 0) paging.size = std::min(size, 1000U);
    return paging;
  }
};

}  // namespace

int64_t Store::Microseconds(const google::protobuf::Timestamp& time) {
  return std::clamp<int64_t>(time.seconds(), 0, int64_t{1} << 40) * 1'000'000 + time.nanos() / 1000;
}

absl::Status Store::UpdateDerivedTables(int64_t serial, const v1::Run& run) {
  // A verdict stands however its run ended.
  if (run.state() != v1::RUN_STATE_SUCCEEDED && !run.spec().has_check()) return absl::OkStatus();
  std::set<uint32_t> undisturbed;
  for (const v1::CheckRecord& record : CheckRecordsOf(run)) {
    RETURN_IF_ERROR(InsertCheck(serial, record, IsStandard(run, record)));
    if (IsEvidence(record)) undisturbed.insert(record.environment().devices(0).index());
  }
  // A GPU can pass on a busy host, with figures that would make it look slow beside others.
  for (const v1::Finding& finding : run.findings()) {
    if (finding.code() == "host_memory_busy" || finding.code() == "host_cpus_busy")
      undisturbed.erase(finding.gpu());
  }
  for (const v1::Measurement& m : run.measurements()) {
    // In a check, the verdict says whether another process spoiled the headline figures.
    const bool trusted = run.spec().has_check()
                             ? undisturbed.contains(m.gpu()) && (!m.disturbed() || IsHeadline(m))
                             : !m.disturbed();
    if (!trusted || !IsExported(m)) continue;
    RETURN_IF_ERROR(writer_->Execute(
        "INSERT OR REPLACE INTO latest VALUES (?, ?, ?, ?, ?)",
        {m.gpu_uuid(), run.spec().check().standard(), CaseKey(m), serial, Blob{ToRecord(m)}}));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::Run> Store::Summary(const std::string& id) {
  const std::lock_guard guard(read_mutex_);
  ASSIGN_OR_RETURN(const RunRow found, Find(*reader_, id));
  ASSIGN_OR_RETURN(
      std::vector<v1::Run> runs,
      reader_->Select<v1::Run>(fmt::format("{} FROM runs WHERE serial = ?", kSummaryColumns),
                               {found.serial}, ReadSummary));
  if (!runs.empty()) return std::move(runs.front());
  return Failure(v1::ERROR_REASON_RUN_NOT_FOUND, fmt::format("run {} was deleted", Quoted(id)));
}

absl::StatusOr<std::vector<v1::Run>> Store::Unfinished() {
  const std::lock_guard guard(read_mutex_);
  return reader_->Select<v1::Run>(
      fmt::format("{} FROM runs WHERE state < ? ORDER BY +serial", kSummaryColumns),
      {v1::RUN_STATE_SUCCEEDED}, ReadSummary);
}

absl::StatusOr<v1::ListRunsResponse> Store::List(const v1::ListRunsRequest& request) {
  ASSIGN_OR_RETURN(const Paging paging, Paging::Of(request.page_token(), request.page_size()));
  RETURN_IF_ERROR(CheckLabels(request.labels()));
  // The label index is sorted by run, so a page filtered by label needs no scan.
  const bool by_label = !request.labels().empty();
  const std::string_view order = by_label ? "run" : "serial";
  std::string sql = fmt::format("{} FROM {}runs WHERE {} < ?", kSummaryColumns,
                                by_label ? "labels CROSS JOIN " : "", order);
  SqlValues values = {paging.before};
  const auto require = [&](std::string_view condition, const SqlValues& bound) {
    sql += fmt::format(" AND {}", condition);
    values.insert(values.end(), bound.begin(), bound.end());
  };
  if (request.has_state()) require("state = ?", {request.state()});
  if (request.has_experiment()) require("experiment = ?", {request.experiment()});
  if (request.has_recipe()) require("recipe = ?", {request.recipe()});
  if (request.has_since_time()) {
    const int64_t since = Microseconds(request.since_time());
    // The second condition ends the scan early. A clock can jump, so it cannot rely on any order.
    require("+created >= ? AND serial >= (SELECT min(+serial) FROM runs WHERE created >= ?)",
            {since, since});
  }
  std::string_view has_label = "serial = run AND key = ? AND value = ?";
  for (const auto& [key, value] : request.labels()) {
    require(has_label, {key, value});
    has_label = "EXISTS (SELECT 1 FROM labels WHERE run = serial AND key = ? AND value = ?)";
  }
  values.emplace_back(paging.size + 1);

  v1::ListRunsResponse response;
  size_t bytes = 0;
  int64_t last = 0;
  const std::lock_guard guard(read_mutex_);
  const auto add = [&](const Row& row) -> absl::Status {
    if (response.runs_size() == paging.size || bytes > kListPageBytes) {
      response.set_next_page_token(std::to_string(last));
      return absl::CancelledError();
    }
    v1::Run& run = *response.add_runs();
    ASSIGN_OR_RETURN(run, ReadSummary(row));
    DropOperations(run);
    bytes += run.ByteSizeLong();
    last = row.Integer(4);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      reader_->Execute(fmt::format("{} ORDER BY {} DESC LIMIT ?", sql, order), values, add));
  return response;
}

absl::StatusOr<v1::ListChecksResponse> Store::ListChecks(const v1::ListChecksRequest& request) {
  ASSIGN_OR_RETURN(const Paging paging, Paging::Of(request.page_token(), request.page_size()));
  v1::ListChecksResponse response;
  int64_t last = 0;
  const std::lock_guard guard(read_mutex_);
  RETURN_IF_ERROR(
      reader_->Execute(fmt::format("{} WHERE standard AND checks.serial < ? AND created >= ? ORDER "
                                   "BY checks.serial DESC LIMIT ?",
                                   kCheckColumns),
                       {paging.before, Microseconds(request.since_time()), paging.size + 1},
                       [&](const Row& row) -> absl::Status {
                         if (response.checks_size() == paging.size) {
                           response.set_next_page_token(std::to_string(last));
                           return absl::OkStatus();
                         }
                         ASSIGN_OR_RETURN(*response.add_checks(), ReadCheck(row));
                         last = row.Integer(2);
                         return absl::OkStatus();
                       }));
  return response;
}

absl::StatusOr<std::vector<LatestValue>> Store::Latest(const std::string& gpu_uuid) {
  const std::lock_guard guard(read_mutex_);
  return reader_->Select<LatestValue>(
      "SELECT body, standard FROM latest WHERE gpu_uuid = ?", {gpu_uuid},
      [](const Row& row) -> absl::StatusOr<LatestValue> {
        ASSIGN_OR_RETURN(v1::Measurement measurement, row.Parse<v1::Measurement>(0));
        return LatestValue{std::move(measurement), row.Integer(1) != 0};
      });
}

}  // namespace gpuferry
