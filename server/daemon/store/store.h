// The history: every run's events, and the tables that lists and latest values come from.
#pragma once

#include <mutex>
#include <optional>

#include "gpuferry/v1/service.pb.h"
#include "gpuferry/worker/v1/worker.pb.h"
#include "server/daemon/store/database.h"

namespace gpuferry {

struct Retention {
  uint64_t runs = 100'000;
  double seconds = 365 * 86400.0;
};

struct EventPage {
  std::vector<v1::Event> events;
  // Whether the run had later events at the time, and whether it can get any more.
  bool more = false;
  bool ended = false;
};

struct LatestValue {
  v1::Measurement measurement;
  // Whether it comes from the standard check.
  bool standard = false;
};

// Safe to call from any thread. Reading never waits for a write.
class Store {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path);

  // Stores a new run's first event, which has its id and says whether it is simulated.
  absl::Status Create(v1::Event queued, const std::string& request_id);
  // Gives the event its run, number and time, and stores it. A run's end is synced to disk.
  absl::Status Append(const std::string& id, v1::Event event);

  absl::Status Delete(const std::string& id);
  absl::Status SetBaseline(const std::string& id, bool baseline);
  // Removes some of the ended runs that retention no longer keeps; true if there may be more.
  absl::StatusOr<bool> Prune(const Retention& retention);

  // A run without its measurements and findings.
  absl::StatusOr<v1::Run> Summary(const std::string& id);
  absl::StatusOr<std::optional<std::string>> FindRequest(const std::string& request_id);
  // At most `most` events, and about 2 MiB of them.
  absl::StatusOr<EventPage> Events(const std::string& id, uint64_t after_sequence, uint32_t most);
  absl::StatusOr<v1::ListRunsResponse> List(const v1::ListRunsRequest& request);
  // Oldest first.
  absl::StatusOr<std::vector<v1::Run>> Unfinished();

  absl::StatusOr<v1::ListChecksResponse> ListChecks(const v1::ListChecksRequest& request);
  absl::StatusOr<std::optional<v1::CheckRecord>> LatestCheck(const std::string& gpu_uuid);
  // Only records with figures. A baseline that is no evidence of the GPU's speed is left out.
  absl::StatusOr<worker::v1::GpuHistory> HistoryOf(const std::string& gpu_uuid);
  enum class Which { kBaseline, kLatest };
  // The environment of that check, of those that have started and ended. Empty if there is none.
  absl::StatusOr<v1::Environment> CheckedHost(Which which, bool simulated);
  // The records of the GPUs that the latest check missed.
  absl::StatusOr<std::vector<v1::CheckRecord>> MissingGpus(bool simulated);
  // The latest undisturbed result of each copy whose size is one that metrics export.
  absl::StatusOr<std::vector<LatestValue>> Latest(const std::string& gpu_uuid);

 private:
  struct RunRow {
    int64_t serial = 0;
    v1::RunState state = v1::RUN_STATE_UNSPECIFIED;
    int64_t last_sequence = 0;
    bool simulated = false;
  };

  Store() = default;
  static absl::StatusOr<RunRow> Find(Database& database, const std::string& id);
  static absl::StatusOr<v1::Run> ReadSummary(const Row& row);
  absl::Status Insert(const RunRow& run, v1::Event& event);
  absl::Status UpdateDerivedTables(int64_t serial, v1::RunState state);
  absl::Status AddChecks(int64_t serial, const v1::Run& run,
                         const std::vector<v1::CheckRecord>& records);
  absl::Status AddUnrecordedFailures();
  absl::Status CheckIsEvidence(const std::string& id, int64_t serial);

  static constexpr std::string_view kCheckColumns =
      "SELECT body, baseline, checks.serial FROM checks CROSS JOIN runs ON runs.serial = run";
  static absl::StatusOr<v1::CheckRecord> ReadCheck(const Row& row);
  // Newest first, for as long as it returns true.
  using CheckVisitor = std::function<bool(const v1::CheckRecord&)>;
  absl::Status VisitChecks(const std::string& condition, const std::vector<SqlValue>& values,
                           const CheckVisitor& visit);
  absl::StatusOr<v1::Run> FindCheckRun(Which which, bool simulated);

  std::mutex write_mutex_;
  std::unique_ptr<Database> writer_;
  uint64_t run_count_ = 0;
  std::mutex read_mutex_;
  std::unique_ptr<Database> reader_;
};

}  // namespace gpuferry
