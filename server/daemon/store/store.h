// The history: every run's events, and the tables that lists and latest values come from.
#pragma once

#include <mutex>
#include <optional>

#include "gpuferry/v1/service.pb.h"
#include "gpuferry/worker/v1/worker.pb.h"
#include "server/daemon/store/history_file.h"

namespace gpuferry {

// When a run was accepted: its place in the order of all runs, and by a clock that may be wrong.
struct Creation {
  int64_t serial = 0;
  int64_t unix_microseconds = 0;
};

struct RescuedRun {
  struct Check {
    v1::CheckRecord record;
    bool standard = false;
  };

  // The first is `queued`. They keep their times, and are numbered again.
  std::vector<v1::Event> events;
  std::string request_id;
  bool baseline = false;
  // If its events are not whole, its check records cannot be derived from them.
  bool whole = false;
  std::vector<Check> checks;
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
  // A history of an older format is migrated first.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path);

  // Stores a new run's first event, which has its id and says whether it is simulated.
  absl::Status Create(v1::Event queued, const std::string& request_id);
  // Gives the event its run, number and time, and stores it. A run's end is synced to disk.
  absl::Status Append(const std::string& id, v1::Event event);

  absl::Status Delete(const std::string& id);
  absl::Status SetBaseline(const std::string& id, bool baseline);
  absl::Status Restore(RescuedRun run);
  // Removes some of the oldest ended runs, but no baseline: those beyond `keep_runs`, and those
  // that are no later than `newest_expired` in both ways. True if there may be more.
  absl::StatusOr<bool> Prune(uint64_t keep_runs, const Creation& newest_expired);

  // Never waits for the disk.
  v1::HistoryStatus status() const { return file_->status(); }
  // Of every run, in their order.
  absl::StatusOr<std::vector<Creation>> Creations();
  absl::StatusOr<int64_t> NewestSerial();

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
  // Its standard checks, newest first, back to the last one that is not part of a bad spell.
  absl::StatusOr<std::vector<v1::CheckRecord>> ChecksSincePass(const std::string& gpu_uuid);
  // Only records with figures. A baseline that is no evidence of the GPU's speed is left out.
  absl::StatusOr<worker::v1::GpuHistory> HistoryOf(const std::string& gpu_uuid);
  enum class Which { kBaseline, kLatest };
  // The environment of that check, of those that have started and ended. Empty if there is none.
  absl::StatusOr<v1::Environment> CheckedHost(Which which, bool simulated);
  // The records of the GPUs that the latest check missed.
  absl::StatusOr<std::vector<v1::CheckRecord>> MissingGpus(bool simulated);
  // For a verdict that is about to be appended to this run: sets `bad_since_time`, if it has one.
  absl::Status AddBadSince(const std::string& id, v1::Finding& finding);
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
  absl::Status Migrate();
  absl::Status FinishMigration();
  static absl::StatusOr<RunRow> Find(Database& database, const std::string& id);
  static int64_t Microseconds(const google::protobuf::Timestamp& time);
  absl::Status InsertRun(v1::Event& queued, const std::string& request_id);
  // Returns the run's serial number.
  absl::StatusOr<int64_t> InsertEvent(const std::string& id, v1::Event& event);
  absl::Status InsertCheck(int64_t serial, const v1::CheckRecord& record, bool standard);
  // On a full disk, it may remove only the first.
  absl::Status Remove(std::vector<int64_t> serials);
  absl::Status RemoveEventsInSteps(int64_t serial);
  absl::Status UpdateDerivedTables(int64_t serial, v1::RunState state);
  absl::Status AddChecks(int64_t serial, const v1::Run& run,
                         const std::vector<v1::CheckRecord>& records);
  absl::Status CheckIsEvidence(const std::string& id, int64_t serial);

  static constexpr std::string_view kCheckColumns =
      "SELECT body, baseline, checks.serial FROM checks CROSS JOIN runs ON runs.serial = run";
  static absl::StatusOr<v1::CheckRecord> ReadCheck(const Row& row);
  // Newest first, for as long as it returns true.
  using CheckVisitor = std::function<bool(const v1::CheckRecord&)>;
  absl::Status VisitChecks(const std::string& condition, const SqlValues& values,
                           const CheckVisitor& visit);
  absl::StatusOr<v1::Run> FindCheckRun(Which which, bool simulated);
  absl::StatusOr<std::optional<google::protobuf::Timestamp>> StartOfBadSpell(const v1::Device& gpu,
                                                                             bool simulated);

  std::unique_ptr<HistoryFile> file_;
  std::mutex write_mutex_;
  Database* writer_ = nullptr;
  uint64_t run_count_ = 0;
  std::mutex read_mutex_;
  Database* reader_ = nullptr;
};

}  // namespace gpuferry
